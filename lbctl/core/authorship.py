"""Which of a run's writes are still its own to take back.

Every write records what it found. If a later run found a member or check as this run had, then
what this run did in between left no trace, and what is there now is the later run's. That also
settles a write whose outcome was never learned, because its run was killed.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from lbctl.core.history import Ending, Run, Touch
from lbctl.core.tries import grouped


class _Sighting(NamedTuple):
    at: float
    found: object
    is_new_wish: bool  # as opposed to putting back what some run had changed


def still_standing(own: Iterable[Touch], others: Sequence[Run]) -> list[Touch]:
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


def _sightings(runs: Sequence[Run]) -> dict[Hashable, list[_Sighting]]:
    """For each member and check, the earliest first."""
    groups, seen = grouped(runs), set()
    sightings = defaultdict(list)
    writes = [(touch, groups[run.id][-1]) for run in runs for touch in run.touches]
    for touch, last in sorted(writes, key=lambda write: write[0].at):
        stands = not last.goal.undoes and last.ending not in (Ending.UNDONE, Ending.ROLLED_BACK)
        is_new_wish = stands and (last.id, touch.subject) not in seen
        sightings[touch.subject].append(_Sighting(touch.at, touch.found, is_new_wish))
        seen.add((last.id, touch.subject))
    return sightings
