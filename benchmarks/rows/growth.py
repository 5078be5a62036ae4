"""Scaleway: the CPU time and memory of `list` and `diff` on ten times the fleet."""

from collections.abc import Iterator
from statistics import median

from benchmarks.desk import Desk, Run, require
from benchmarks.figures import Figure, simulated, within
from lbctl.sandbox.scaleway import ScalewayEmulator
from tests.support.fleets import build_fleet, manifest_of


def measure() -> Iterator[Figure]:
    idle, small, large = _runs(1, 1, times=5), _runs(100, 20, times=5), _runs(1000, 20, times=3)
    for command in ("list", "diff"):
        start_up, less, more = (median(r.cpu for r in of[command]) for of in (idle, small, large))
        work = simulated(f"Scaleway: CPU time of `{command}`, 1,000 balancers, 20,000 members")
        yield within(12, work, more - start_up, less - start_up, "a tenth of that fleet")
        peak, usual = (max(run.megabytes for run in of[command]) for of in (large, small))
        work, baseline = simulated("The same: peak memory"), f"{usual:.0f} MB"
        yield Figure(work, f"{peak:.0f} MB", baseline, "", "under 300 MB", peak < 300)


def _runs(balancers: int, members: int, times: int) -> dict[str, list[Run]]:
    with Desk() as desk:
        cloud = desk.emulate(ScalewayEmulator)
        build_fleet(cloud, balancers, members)
        manifest = desk.write("lbctl.toml", manifest_of(cloud))
        lists = [desk.lbctl("list") for _ in range(times)]
        require(lists[0].stdout.count(" web-") == balancers * members, "the listing lacks members")
        return {"list": lists, "diff": [desk.lbctl("diff", manifest) for _ in range(times)]}
