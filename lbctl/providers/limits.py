"""The two kinds of rate limit that providers publish. A request runs inside `async with`."""

import asyncio

from lbctl.polling import now


class Window:
    """At most `requests` in any `seconds`."""

    def __init__(self, requests: int, seconds: float) -> None:
        self._slots = asyncio.Semaphore(requests)
        self._seconds = seconds

    async def __aenter__(self) -> None:
        await self._slots.acquire()

    async def __aexit__(self, *_: object) -> None:
        # Counted from the reply, since the provider may have seen the request that late.
        asyncio.get_running_loop().call_later(self._seconds, self._slots.release)


class Bucket:
    """A `burst` of requests at once, then `per_second`."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._gap = 1 / per_second
        self._credit = (burst - 1) * self._gap
        self._next = float("-inf")

    async def __aenter__(self) -> None:
        turn = max(self._next, now() - self._credit)
        self._next = turn + self._gap
        await asyncio.sleep(turn - now())

    async def __aexit__(self, *_: object) -> None:
        pass
