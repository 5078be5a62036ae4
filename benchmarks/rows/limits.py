"""`list` and `diff` where a published rate limit sets the pace."""

from collections.abc import Iterator

from benchmarks.clouds import AWS, AZURE, IBM, LINODE, Cloud, refusals
from benchmarks.desk import Desk, VirtualDesk, require
from benchmarks.figures import Figure, never, simulated, within
from tests.support.fleets import build_fleet, manifest_of

MEMBERS = 2000


def measure() -> Iterator[Figure]:
    # The listings that count against the same limit: balancers, instances, and the rest.
    yield from _figures(Desk, IBM, 100, pages=1 + 20 + 1)
    yield from _figures(Desk, IBM, 400, pages=4 + 20 + 1)
    yield from _figures(VirtualDesk, LINODE, 100, pages=1 + 4 + 1)
    yield from _figures(Desk, AZURE, 400, pages=0)  # 100 balancers would fit in its burst
    yield from _figures(Desk, AWS, 100, pages=1 + 0 + 6)


def _figures(desk_type: type[Desk], cloud: Cloud, balancers: int, pages: int) -> Iterator[Figure]:
    assert cloud.limit
    needed = balancers * cloud.first_reading + pages
    throttled = sent = 0
    for command in ("list", "diff"):
        with desk_type() as desk:  # a new account, whose allowance is whole
            emulator = desk.emulate(cloud.emulator)
            build_fleet(emulator, balancers, MEMBERS // balancers)
            if command == "list":
                run = desk.lbctl("list")
                require(run.stdout.count(" web-") == MEMBERS, "the listing lacks some members")
            else:
                run = desk.lbctl("diff", desk.write("lbctl.toml", manifest_of(emulator)))
        throttled, sent = throttled + refusals(emulator), sent + len(emulator.calls)
        work = f"{cloud.title}: `{command}`, {balancers} balancers, {MEMBERS:,} members"
        work, allowed = simulated(work, virtual=desk.virtual), cloud.limit.time_for(needed)
        yield within(1.2, work, run.seconds, allowed, f"{needed} requests at the limit")
    yield never(simulated("Both: requests throttled", virtual=desk.virtual), throttled, str(sent))
