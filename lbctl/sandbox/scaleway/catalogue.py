"""The instance types and images on offer. Prices and sizes are simulated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

GB = 10**9


@dataclass(frozen=True)
class Product:
    arch: str
    local_storage: int
    hourly_price: float


@dataclass(frozen=True)
class Image:
    id: str
    arch: str
    volume_type: str
    label: str | None = "ubuntu_jammy"  # None for an account's own image


PRODUCTS = {
    "DEV1-S": Product("x86_64", 20 * GB, 0.01),
    "DEV1-M": Product("x86_64", 40 * GB, 0.02),
    "DEV1-L": Product("x86_64", 80 * GB, 0.04),
    "PLAY2-MICRO": Product("x86_64", 0, 0.05),
    "COPARM1-2C-8G": Product("arm64", 0, 0.04),
}
IMAGES = {
    image.id: image
    for image in (
        Image("22222222-2222-4222-8222-000000000001", "x86_64", "sbs_volume"),
        Image("22222222-2222-4222-8222-000000000002", "x86_64", "l_ssd"),
        Image("22222222-2222-4222-8222-000000000003", "arm64", "sbs_volume"),
    )
}


def image_for(arch: str, volume_type: str) -> Image:
    return next(i for i in IMAGES.values() if (i.arch, i.volume_type) == (arch, volume_type))


def fits(image: Image, product: Product) -> bool:
    has_disk = image.volume_type != "l_ssd" or product.local_storage > 0
    return has_disk and image.arch == product.arch


def image_body(id: str | None, images: Mapping[str, Image]) -> dict[str, Any] | None:
    """A server goes on naming its image after that is deleted."""
    arch = images[id].arch if id and id in images else "x86_64"
    return {"id": id, "name": "Ubuntu 22.04 Jammy Jellyfish", "arch": arch} if id else None
