"""The config file: named contexts, each saying where a provider and its secret are."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from lbctl.core.errors import BadInput
from lbctl.store.documents import convert, read_toml
from lbctl.store.files import write_atomically


class Config(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1] = 1
    default_context: str | None = None
    contexts: dict[str, dict[str, Any]] = {}  # each provider checks its own keys


def load_config(path: Path) -> Config:
    return convert(read_toml(path), Config, path) if path.exists() else Config()


def save_config(path: Path, config: Config) -> None:
    import tomli_w

    table = {key: value for key, value in msgspec.structs.asdict(config).items() if value}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, tomli_w.dumps(table).encode())
    except OSError as error:
        raise BadInput(
            f"Cannot write {path}: {error.strerror}.", "Point LBCTL_CONFIG at a writable file."
        ) from None
