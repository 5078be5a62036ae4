"""Writing files so that they are private, and never half-written."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lbctl.core.errors import Refused
from lbctl.store.paths import state_dir


@contextmanager
def storing(what: str, where: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            f"Cannot write {what} in {where}: {error.strerror or error}.",
            "Free some space there or make it writable, or point LBCTL_STATE_DIR elsewhere.",
        ) from None


def state_folder(name: str) -> Path:
    """A folder for one kind of state, which only this user can enter."""
    state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = state_dir() / name
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def write_atomically(path: Path, content: bytes) -> None:
    path = path.resolve()  # so that a link is kept
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".tmp-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make a new file's name outlast a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def file_stem(name: str) -> str:
    """A safe, distinct and still recognisable file name for any text."""
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:48].strip('-')}-{digest}"
