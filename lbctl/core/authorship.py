"""Which of a run's writes are still its own to take back.

Every write records what it found. If a later run found a member or check as this run had, then
what this run did in between left no trace, and what is there now is the later run's. That also
settles a write whose outcome was never learned, because its run was killed.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from lbctl.core.history import Ending, Run, Touch


class _Sighting(NamedTuple):
    at: float
    found: object
    is_new_wish: bool  # as opposed to putting back what some run had changed


def still_standing(own: Iterable[Touch], others: Iterable[Run]) -> list[Touch]:
    sightings = _sightings(others)
    void_until: dict[Hashable, float] = defaultdict(float)
    standing = []
    for touch in own:
        later = [each for each in sightings[touch.subject] if each.at > touch.at]
        for each in later:
            if each.found == touch.found and (each is later[0] or each.is_new_wish):
                void_until[touch.subject] = max(void_until[touch.subject], each.at)
        if touch.at >= void_until[touch.subject]:
            standing.append(touch)
    return standing


def _sightings(runs: Iterable[Run]) -> dict[Hashable, list[_Sighting]]:
    """For each member and check, the earliest first."""
    sightings = defaultdict(list)
    for run in runs:
        stands = not run.goal.undoes and run.ending not in (Ending.UNDONE, Ending.ROLLED_BACK)
        seen = set()
        for touch in run.touches:
            is_new_wish = stands and touch.subject not in seen
            sightings[touch.subject].append(_Sighting(touch.at, touch.found, is_new_wish))
            seen.add(touch.subject)
    for each in sightings.values():
        each.sort(key=lambda sighting: sighting.at)
    return sightings
