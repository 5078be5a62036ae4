"""What a run's success means for the journals of other runs."""

from collections.abc import Iterable
from contextlib import suppress

from lbctl.core.errors import Refused
from lbctl.core.goal import Goal
from lbctl.core.history import Ended, Ending, Run
from lbctl.core.tries import repeats
from lbctl.store.journal import Journal, read_run, tries_of


def close_other_runs(reached: Goal, unfinished: Iterable[Run]) -> None:
    for id in {run.id for run in unfinished if not run.running and repeats(reached, run)}:
        _mark_superseded(id)
    if undone := _undone_by(reached):
        _mark_undone(undone)


def _mark_undone(run: Run) -> None:
    """Undoing an undo puts the run that it reversed in effect again, and so on down the chain."""
    for tried in tries_of(run):
        if tried.id != run.id and tried.ending.unfinished:
            _mark_superseded(tried.id)
    _mark(run.id, Ending.UNDONE)
    if run.own_ending is Ending.DONE and (redone := _undone_by(run.goal)):
        _mark(redone.id, redone.own_ending)
        if redone.own_ending is Ending.DONE and (undone := _undone_by(redone.goal)):
            _mark_undone(undone)


def _undone_by(goal: Goal) -> Run | None:
    return read_run(goal.undoes) if goal.undoes else None


def _mark(id: str, ending: Ending) -> None:
    with suppress(Refused), Journal(id) as journal:
        journal.end(ending)


def _mark_superseded(id: str) -> None:
    with suppress(Refused), Journal(id) as journal:
        last = journal.records[-1]
        if not isinstance(last, Ended) or last.ending.unfinished:  # or another process closed it
            journal.end(Ending.SUPERSEDED)
