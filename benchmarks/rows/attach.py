"""Scaleway: the requests of an `attach` to one pool, in a large fleet and in a fleet of one."""

from collections.abc import Iterator

from benchmarks.desk import Desk, require
from benchmarks.figures import Figure, simulated
from lbctl.sandbox.scaleway import ScalewayEmulator
from tests.support.fleets import build_fleet, is_later_page


def measure() -> Iterator[Figure]:
    base, base_pages = _requests(1)
    for balancers in (100, 1000):
        others, pages = _requests(balancers)
        yield Figure(
            simulated(f"Scaleway: `attach` to one pool of {balancers:,}"),
            f"{others} requests and {pages} further pages",
            f"{base} and {base_pages}: a fleet of one",
            f"{others - base} more besides pages",
            "0",
            others <= base,
        )


def _requests(balancers: int) -> tuple[int, int]:
    with Desk() as desk:
        cloud = desk.emulate(ScalewayEmulator)
        cloud.busy_time = 0  # how often a wait polls depends on timing, not on the fleet
        pool = build_fleet(cloud, balancers)[0]
        desk.lbctl("attach", pool.label, "spare", "--no-wait", "--yes")
        require(len(pool.members) == 21, "nothing was attached")
    pages = sum(map(is_later_page, cloud.calls))
    return len(cloud.calls) - pages, pages
