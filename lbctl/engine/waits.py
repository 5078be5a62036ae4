"""Waiting for health, for a drain, and for a changed check to show its effect."""

import asyncio
from contextlib import suppress

from lbctl.core.errors import CheckFailed, ProviderError, Uncertain
from lbctl.core.floor import NOT_FAILING, Floors, headcount
from lbctl.core.goal import Join, Leave, Recheck
from lbctl.core.model import Balancer, BalancerRef, Endpoint, Health
from lbctl.core.text import count, format_duration
from lbctl.engine.events import Say
from lbctl.engine.site import Site, pool_in
from lbctl.polling import Poll


async def look(site: Site, ref: BalancerRef, poll: Poll) -> Balancer:
    """A reading shared with all who wait on a balancer. An outage lasts until the deadline."""
    while True:
        try:
            return await site.read(ref, no_older_than=poll.interval / 2)
        except Uncertain as outage:
            await poll.wait_out(outage)


async def until_healthy(
    site: Site, join: Join, at: Endpoint, *, is_new: bool, timeout: float, waiting: Say
) -> None:
    """An "up" counts once a check is known to have earned it, or it has outlasted the check."""
    poll = Poll(timeout)
    failed_once: set[str] = set()
    up_since: float | None = None
    while True:
        pool = pool_in(await look(site, join.pool.balancer, poll), join.pool)
        member = pool.find(at, join.port)
        if member is None and poll.waited >= site.provider.read_lag:
            raise CheckFailed(
                f"{join.name} vanished from {join.pool} before it was healthy.",
                "Check that the instance still exists and that nothing else manages the pool.",
            )
        if member and pool.health(member) is Health.HEALTHY:
            up_since = poll.waited if up_since is None else up_since
            earned = is_new and not pool.optimistic
            doubted = [c.window for c in pool.gates if not earned and c.name not in failed_once]
            # The reading may be half an interval old.
            if not doubted or poll.waited - poll.interval / 2 - up_since >= max(doubted):
                return
            waiting(f"health check: up, which must last {format_duration(max(doubted))}")
        elif member:
            up_since, verdict = None, pool.verdict(member)
            failed_once |= {c for c, v in member.verdicts.items() if v.health is Health.UNHEALTHY}
            if poll.expired or verdict.final:
                raise _never_healthy(join, verdict.reason or verdict.health, poll)
            waiting(f"health check: {verdict.reason or verdict.health}")
        await poll.pause()


def _never_healthy(join: Join, reason: str, poll: Poll) -> CheckFailed:
    return CheckFailed(
        f"{join.name} was not healthy in {join.pool} after "
        f"{format_duration(round(poll.waited, 1))}: {reason.rstrip('.')}.",
        "Check that its service answers the pool's health check, or give it a longer --timeout.",
    )


async def until_idle(site: Site, leave: Leave, seconds: float, waiting: Say) -> int:
    """Wait for a member to be idle or unlisted. Returns the connections open when time is up."""
    poll, connections = Poll(seconds), 0
    while True:
        # Without a reading, the timer alone decides.
        with suppress(ProviderError):
            balancer = await site.read(leave.pool.balancer, no_older_than=poll.interval / 2)
            member = pool_in(balancer, leave.pool).current(leave.member)
            if member is None or member.connections == 0:
                return 0
            connections = member.connections or 0
            waiting(
                count(connections, "open connection") if connections else "the provider's drain"
            )
        if poll.expired:
            return connections
        await poll.pause()


async def timer(seconds: float, waiting: Say) -> None:
    waiting(f"drain timer of {format_duration(seconds)}")
    await asyncio.sleep(seconds)


async def while_check_settles(
    site: Site, recheck: Recheck, floors: Floors, timeout: float, waiting: Say
) -> None:
    """Watch every pool that uses a changed check for one failure window."""
    poll = Poll(timeout)
    while True:
        balancer = await look(site, recheck.pool.balancer, poll)
        check = pool_in(balancer, recheck.pool).check(recheck.name)
        if check is None or not check.usable:
            return
        settled = poll.waited - poll.interval / 2 >= check.window
        for pool in balancer.pools:
            for name in (c.name for c in pool.gates if c.id == check.id):
                floor = floors.get(pool.ref.key)
                need = floor.attainable(name) if floor else 0
                proven = headcount(pool, pool.members)[name]
                failing = headcount(pool, pool.members, NOT_FAILING)[name] < need
                if failing or (settled and poll.expired and proven < need):
                    raise CheckFailed(
                        f"With the new check, {pool.ref} had {count(proven, 'healthy member')}, "
                        f"below its floor of {need}.",
                        "Check that the members answer the new check before changing it.",
                    )
                settled = settled and proven >= need
        if settled:
            return
        waiting(f"the new check's results, for {format_duration(check.window)}")
        await poll.pause()
