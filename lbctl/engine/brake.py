"""Stopping a run between writes, never in the middle of one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Brake:
    def __init__(self) -> None:
        self.pulled = asyncio.Event()
        self._in_flight = 0
        self._quiet = asyncio.Event()
        self._quiet.set()

    def pull(self) -> None:
        self.pulled.set()

    @asynccontextmanager
    async def in_flight(self) -> AsyncIterator[None]:
        """Work that is let finish. Once the brake is pulled, no more of it begins."""
        if self.pulled.is_set():
            await asyncio.Future()  # until the run cancels its tasks
        self._in_flight += 1
        self._quiet.clear()
        try:
            yield
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._quiet.set()

    async def stopped(self) -> None:
        await self.pulled.wait()
        await self._quiet.wait()
