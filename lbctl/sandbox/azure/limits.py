"""Azure's published rate limits."""

import math
from collections import deque

from lbctl.sandbox.azure.refusals import throttled

_SLACK = 1e-6  # for the rounding of a client that keeps exactly to the limit


class Bucket:
    def __init__(self, size: int, per_second: int) -> None:
        self._size, self._per_second = size, per_second
        self._tokens, self._at = float(size), float("-inf")

    def take(self, now: float) -> None:
        self._tokens = min(self._size, self._tokens + (now - self._at) * self._per_second)
        self._at = now
        if self._tokens < 1 - _SLACK:
            raise throttled(1)
        self._tokens -= 1


class Window:
    def __init__(self, requests: int, seconds: int) -> None:
        self._times: deque[float] = deque(maxlen=requests)
        self._seconds = seconds

    def take(self, now: float) -> None:
        is_full = len(self._times) == self._times.maxlen
        if is_full and (wait := self._times[0] + self._seconds - now) > _SLACK:
            raise throttled(math.ceil(wait))
        self._times.append(now)
