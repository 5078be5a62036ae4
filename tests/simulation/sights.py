"""What the emulator has told each process. Nothing here comes from lbctl's own model."""

from collections import defaultdict
from typing import NamedTuple
from urllib.parse import unquote_plus


class Seat(NamedTuple):
    """A member at one moment."""

    address: str
    server: object  # None where no server is behind it
    state: str
    weight: int | None
    surely: frozenset  # the checks that it passed, on any reading of the provider's words
    maybe: frozenset  # and on the kindest reading
    earned: bool  # every check has passed it since its service last started


class Sight(NamedTuple):
    at: float
    pools: dict  # by pool, then by member
    owners: dict  # by address


class Sights:
    def __init__(self, world):
        self._world, self._cloud = world, world.cloud
        self._optimistic = world.cloud.provider == "ibm-classic"
        self._told = defaultdict(list)  # by process and pool: when, and what
        self._troubles = defaultdict(list)  # by process: when a read failed

    def now(self):
        world = self._world
        pools = {p: {m: self._seat(p, m) for m in world.members(p)} for p in world.pools}
        owners = {s.addresses.get("private"): s for s in self._cloud.servers.values()}
        return Sight(world.clock.now, pools, owners)

    def tell(self, call, response):
        """Note a read. Returns the pools that it told of, and as they stood when."""
        scope = call.request.scope
        if response.status_code >= 400 or scope.get("reply lost"):
            self._troubles[scope["process"]].append(call.at)
            return [], None
        asked = f"{scope['path']} {unquote_plus(call.body.decode())}".lower()
        pools = [
            p for p in self._world.pools if p.id.lower() in asked or p.balancer.id.lower() in asked
        ]
        if not hasattr(response, "sight"):  # a stale reply keeps the one it was made with
            response.sight = self.now()
        self._world.looked_at.update(pools)
        for about in (*pools, "servers"):
            self._told[scope["process"], about].append((call.at, response.sight))
        return pools, response.sight

    def all(self, process, about):
        return [sight for _, sight in self._told[process, about]]

    def first(self, process, about):
        """The sights that a process planned from."""
        return [sight for at, sight in self._told[process, about] if at <= process.planned_at]

    def latest(self, process, about):
        """The sights that a write arriving now may rest on. A reading takes several calls."""
        span = 1 + 7 * self._world.latency
        since = self._world.clock.now - span
        for trouble in reversed(self._troubles[process]):
            if trouble >= since - 5:  # lbctl pauses for up to 5 s before it asks again
                since = min(since, trouble - span)
        told = self._told[process, about]
        return [sight for at, sight in told if at >= since] or [sight for _, sight in told[-1:]]

    def _seat(self, pool, member):
        server, surely, maybe, earned = self._world.holder(member), set(), set(), True
        for check in pool.checks:
            tally = self._cloud.tally(member, check)
            if tally.up or (tally.up is None and self._optimistic):
                maybe.add(check)
            if tally.up and tally.passed and server and server.running:
                surely.add(check)
            earned = earned and check in surely and tally.probed_at >= server.ready_at
        serving = (frozenset(each if member.state == "active" else ()) for each in (surely, maybe))
        return Seat(member.address, server, member.state, member.weight, *serving, earned)
