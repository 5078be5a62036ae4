"""A command that was left unfinished and then given again is one change to the operator."""

from collections.abc import Sequence
from math import inf

from lbctl.core.goal import Goal, Join
from lbctl.core.history import Run

Tries = list[Run]  # by their latest attempts, so that the last one tells how the change stands


def repeats(goal: Goal, run: Run) -> bool:
    """Whether reaching a goal leaves nothing of an earlier run to be done."""
    if not (goal.is_roll and run.goal.is_roll):
        return goal.title == run.goal.title
    if goal.rolls and goal.rolls == run.goal.rolls:
        return True
    covered = {(c.pool.key, c.name) for c in goal.changes if isinstance(c, Join)}
    return all((join.pool.key, join.name) in covered for join in run.awaited)


def grouped(runs: Sequence[Run]) -> dict[str, Tries]:
    """For each run's id, all the tries of its command."""
    groups = {run.id: [run] for run in runs}
    for earlier in (run for run in runs if run.was_ever_left_open):
        for later in runs:
            if groups[later.id] is not groups[earlier.id] and _takes_over(later, earlier, runs):
                tries = groups[earlier.id] + groups[later.id]
                tries.sort(key=lambda each: each.attempts[-1].at)
                groups.update((each.id, tries) for each in tries)
    return groups


def _takes_over(later: Run, earlier: Run, runs: Sequence[Run]) -> bool:
    began = later.began_at
    if not (earlier.was_open_at(began) and repeats(later.goal, earlier)):
        return False
    if not (later.goal.is_roll or later.pool_keys <= earlier.pool_keys):
        return False  # the same words, but the manifest or the fleet had changed
    if earlier.id in later.attempts[0].alongside or later.id in earlier.attempts[0].alongside:
        return False
    # Nor across another run's change to the same members, which has to be undone in its turn.
    written = {touch.subject: touch.at for touch in earlier.touches if touch.at < began}
    strangers = (run for run in runs if not (run.goal.undoes or repeats(run.goal, earlier)))
    return not any(written.get(t.subject, inf) < t.at < began for r in strangers for t in r.touches)
