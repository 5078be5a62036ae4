"""What lbctl runs on. Tests pass in a virtual clock and an in-process network."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import asyncio

    import httpx


class Runtime(NamedTuple):
    loop: asyncio.AbstractEventLoop | None = None
    transport: httpx.AsyncBaseTransport | None = None
