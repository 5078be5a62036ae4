"""Ways to make fewer calls."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


def chunks(items: Sequence[T], size: int) -> Iterator[list[T]]:
    return (list(items[start : start + size]) for start in range(0, len(items), size))


class Once(Generic[T]):
    """A look-up that all callers share. A failure is not remembered."""

    def __init__(self, look_up: Callable[[], Awaitable[T]]) -> None:
        self._look_up = look_up
        self._lock = asyncio.Lock()
        self._value: T | None = None

    async def __call__(self) -> T:
        async with self._lock:
            if self._value is None:
                self._value = await self._look_up()
            return self._value
