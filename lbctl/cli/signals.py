"""Ctrl-C and SIGTERM, which mean the same to lbctl."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def on_interrupt(loop: asyncio.AbstractEventLoop, stop: Callable[[], object]) -> Iterator[None]:
    """The first signal calls `stop` in the loop. A second raises KeyboardInterrupt."""

    def handle(*_: object) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.default_int_handler)
        loop.call_soon_threadsafe(stop)

    earlier = {each: signal.signal(each, handle) for each in _SIGNALS}
    try:
        yield
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)
