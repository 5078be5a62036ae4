"""A command that was left unfinished and then typed again is one change to the operator."""

from collections.abc import Iterable

from lbctl.core.goals.roll import repeats
from lbctl.core.history import Ended, Ending, Run


def earlier_tries(run: Run, others: Iterable[Run]) -> list[Run]:
    return [other for other in others if _takes_over(run, other)]


def last_try(run: Run, others: Iterable[Run]) -> Run:
    """`others` come earliest first."""
    later = [other for other in others if _takes_over(other, run)]
    if run.ending.unfinished:  # then no undo of a later try has covered it
        later = [other for other in later if other.ending is not Ending.UNDONE]
    return later[-1] if later else run


def _takes_over(later: Run, earlier: Run) -> bool:
    end = earlier.records[-1]
    was_open = earlier.ending.unfinished or (
        isinstance(end, Ended) and end.ending is Ending.SUPERSEDED and end.at > later.began_at
    )
    wrote_at = max((touch.at for touch in earlier.touches), default=earlier.began_at)
    return was_open and wrote_at < later.began_at and repeats(later.goal, earlier)
