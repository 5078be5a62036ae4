"""Reading the TOML that people write, with errors that name the file, the key and the fix."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from lbctl.core.errors import BadInput

T = TypeVar("T")

LARGEST = 4 * 1024 * 1024


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
        if len(content) > LARGEST:
            raise BadInput(f"{path} is larger than 4 MiB.", "Check that it is the right file.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}.", "Correct that line.") from None


def convert(table: object, shape: type[T], path: Path, where: str = "") -> T:
    """A table as a checked structure. `where` is its dotted key in the file."""
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {where or 'top level'}: {error}.", "Correct that key.") from None
