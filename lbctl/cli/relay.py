"""Keeping the operator's command alive when whoever reads its output leaves."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

STDERR = 2


@contextmanager
def relayed_stderr() -> Iterator[None]:
    """After `2>&1 | head`, SIGPIPE would end a roll's command with its member still out."""
    if not stat.S_ISFIFO(os.fstat(STDERR).st_mode):
        yield
        return
    original, (source, sink) = os.dup(STDERR), os.pipe()
    relay = threading.Thread(target=_copy, args=(source, os.dup(STDERR)), daemon=True)
    relay.start()
    os.dup2(sink, STDERR)
    os.close(sink)
    try:
        yield
    finally:
        os.dup2(original, STDERR)
        os.close(original)
        relay.join(timeout=2)  # a daemon that the command started may hold the pipe for good


def _copy(source: int, target: int) -> None:
    while chunk := os.read(source, 65536):
        with suppress(OSError):
            while chunk:
                chunk = chunk[os.write(target, chunk) :]
    os.close(source)
    os.close(target)
