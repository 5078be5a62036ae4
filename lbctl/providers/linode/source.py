"""What a Linode is made of, and so what cloning it or deleting it would mean."""

from collections.abc import Awaitable, Iterator
from typing import Any

from msgspec import Struct

from lbctl.core.errors import Refused
from lbctl.core.text import count, listed
from lbctl.polling import together
from lbctl.providers.linode import instances, networks, wire
from lbctl.providers.linode.api import LinodeApi


class Source(Struct, frozen=True):
    linode: wire.Linode
    disks: list[wire.Disk]
    profiles: list[wire.Profile]
    firewalls: list[wire.Firewall]

    @classmethod
    async def read(cls, api: LinodeApi, linode: wire.Linode) -> "Source":
        path = instances.path(linode.id)
        parts: list[Awaitable[Any]] = [
            api.every(f"{path}/disks", wire.Disk),
            api.every(f"{path}/configs", wire.Profile),
            api.every(f"{path}/firewalls", wire.Firewall),
        ]
        return cls(linode, *await together(parts))

    def check_clone(self, type: wire.Type) -> None:
        name = self.linode.label
        self._check_not_managed()
        if self.linode.interface_generation not in (None, "legacy_config"):
            raise Refused(
                f"{name} uses Linode interfaces, whose firewalls lbctl cannot give to a clone.",
                "Create the new Linode yourself, then name it as NEW.",
            )
        if self._size > type.disk:
            raise Refused(
                f"{name}'s disks take {self._size} MB, and {type.id} holds {type.disk} MB.",
                "Give a larger --type, or shrink the disks first.",
            )

    def check_delete(self) -> None:
        self._check_not_managed()
        if locks := self.linode.locks:
            raise Refused(
                f"{self.linode.label} cannot be deleted: it has the lock {listed(locks)}.",
                "Remove the lock, or leave out --delete-old.",
            )

    def clone_body(self, type: wire.Type) -> dict[str, Any]:
        linode = self.linode
        body: dict[str, Any] = {
            "region": linode.region,
            "type": type.id,
            "private_ip": any(map(networks.is_private, linode.ipv4 or ())),
            "backups_enabled": linode.is_backed_up,
        }
        if linode.placement_group:
            body["placement_group"] = {"id": linode.placement_group.id}
        disks = [disk.id for disk in self.disks]
        if set(disks) - {device.disk_id for device in self._devices}:
            # A disk outside every profile is copied only if it is named.
            body |= {"disks": disks, "configs": [profile.id for profile in self.profiles]}
        return body

    def clone_remarks(self, name: str, type: wire.Type, boots: wire.Profile) -> Iterator[str]:
        old, region = self.linode.label, self.linode.region
        price = next((p for p in type.region_prices or () if p.id == region), type.price)
        rate = f" at ${price.hourly:g} an hour" if price and price.hourly else ""
        backups = ", plus backups" if self.linode.is_backed_up else ""
        yield f"{name} is a new {type.id} Linode in {region}, billed{rate}{backups}."
        firewalls = listed(firewall.label for firewall in self.firewalls)
        yield (
            f"It gets a copy of {old}'s {self._disks}, its tags and interfaces, "
            + (f"the firewall {firewalls}, " if firewalls else "")
            + "and new addresses."
        )
        if self.linode.status != "offline":
            yield f"{old} keeps running, so files written during the copy may be corrupt in it."
        if self._volumes:
            yield f"It does not get {old}'s {count(self._volumes, 'volume')}."
        if not (boots.helpers and boots.helpers.network):
            yield (
                f"Network Helper is off in the profile {boots.label}, so the copy may not "
                "configure its new addresses."
            )

    def delete_remarks(self) -> Iterator[str]:
        yield (
            f"Deleting {self.linode.label} destroys its {self._disks} and any backups, and "
            "releases its addresses. This cannot be undone."
        )
        yield "Its volumes, if any, stay behind and are still billed. Its firewalls stay too."

    def _check_not_managed(self) -> None:
        if cluster := self.linode.lke_cluster_id:
            raise Refused(
                f"{self.linode.label} is a node of the Kubernetes cluster {cluster}.",
                "Recycle or resize its node pool instead.",
            )

    @property
    def _size(self) -> int:
        return sum(disk.size for disk in self.disks)

    @property
    def _disks(self) -> str:
        return f"{count(len(self.disks), 'disk')} ({self._size} MB)"

    @property
    def _devices(self) -> list[wire.Device]:
        return [d for profile in self.profiles for d in (profile.devices or {}).values() if d]

    @property
    def _volumes(self) -> int:
        return len({device.volume_id for device in self._devices} - {None})
