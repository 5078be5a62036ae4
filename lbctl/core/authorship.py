"""Which of a run's writes are still its own to take back.

A run that is killed during a write never learns the outcome. The next run to write that member or
check records what it found there, and so settles the matter.
"""

from collections import defaultdict
from collections.abc import Iterable

from lbctl.core.history import Run, Touch


def still_standing(own: Iterable[Touch], others: Iterable[Run]) -> list[Touch]:
    """Those of a run's writes that no other run found to have left no trace."""
    theirs = defaultdict(list)
    for touch in sorted((t for run in others for t in run.touches), key=lambda t: t.at):
        theirs[touch.subject].append(touch)
    standing, fresh_starts = [], set()
    for touch in own:
        if following := next((t for t in theirs[touch.subject] if t.at > touch.at), None):
            if following.found == touch.found:
                fresh_starts.add(id(following))
            # That goes for the run's further writes up to then too, since they came to nothing.
            if id(following) in fresh_starts:
                continue
        standing.append(touch)
    return standing
