"""Replacing an instance that is in 50 pools on 50 balancers, beside the same in one pool."""

from collections.abc import Iterator
from typing import Any

from benchmarks.clouds import AWS, AZURE, IBM, LINODE, SCALEWAY, Cloud
from benchmarks.desk import Desk, VirtualDesk, require
from benchmarks.figures import Figure, duration, simulated, within
from tests.support.fleets import build_fleet

POOLS = 50


def measure() -> Iterator[Figure]:
    yield _figure(Desk, SCALEWAY)
    yield _figure(Desk, IBM, " (round robin)", algorithm="ROUNDROBIN")
    yield _figure(VirtualDesk, IBM, " (weighted)")
    yield _figure(VirtualDesk, LINODE)
    yield _figure(VirtualDesk, AZURE, " (IP pools)", kind="ip")
    yield _figure(VirtualDesk, AWS)


def _figure(desk_type: type[Desk], cloud: Cloud, variant: str = "", **options: Any) -> Figure:
    alone, writes = _replace(desk_type, cloud, 1, options)
    seconds, _ = _replace(desk_type, cloud, POOLS, options)
    baseline, what = alone, "one pool"
    if cloud.limit:
        # A reading to plan by, one to see health, and one on each side of every write.
        readings = cloud.first_reading + (1 + 2 * writes) * cloud.later_reading
        needed = POOLS * (readings + writes * cloud.write)
        allowed = cloud.limit.time_for(needed)
        if allowed > alone:
            baseline, what = allowed, f"{needed} requests (one pool: {duration(alone)})"
        else:
            what += f" ({needed} requests: {duration(allowed)})"
    work = f"{cloud.title}{variant}: replace in {POOLS} pools"
    return within(1.5, simulated(work, virtual=desk_type.virtual), seconds, baseline, what)


def _replace(
    desk_type: type[Desk], cloud: Cloud, balancers: int, options: dict[str, Any]
) -> tuple[float, int]:
    """The time that it takes, and the writes."""
    with desk_type() as desk:
        emulator = desk.emulate(cloud.emulator)
        old, new = emulator.add_server("old"), emulator.add_server("new")
        pools = build_fleet(emulator, balancers, 2, [old], **cloud.pool_options | options)
        run = desk.lbctl("replace-instance", "old", "new", "--rebind", "--drain", "1s", "--yes")
        for pool in pools:
            replaced = new.address in pool.addresses and old.address not in pool.addresses
            require(replaced, f"{pool.label} holds {pool.addresses}")
        return run.seconds, len(emulator.writes)
