"""resume and undo: what is left of a run, and the reverse of what it changed."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence

from msgspec.structs import replace

from lbctl.core.authorship import still_standing
from lbctl.core.fleet import Fleets
from lbctl.core.goal import (
    Change,
    Command,
    Create,
    Delete,
    Goal,
    Join,
    Leave,
    PoolChange,
    Recheck,
    Stage,
    Track,
    staged,
)
from lbctl.core.goals.seats import Seats, departures
from lbctl.core.history import CheckTouched, MemberTouched, Run, Touch
from lbctl.core.model import Can, Health, Member, Power
from lbctl.core.steps import is_same_server, restoring
from lbctl.core.subjects import Subject
from lbctl.core.text import command


def remainder(run: Run) -> Goal:
    """A run's goal, less what must not happen twice. The planner drops what is done."""
    tracks = (replace(track, stages=_remaining(track.stages, run)) for track in run.goal.tracks)
    return replace(run.goal, tracks=tuple(tracks))


def undo(run: Run, others: Iterable[Run], fleets: Fleets) -> Goal:
    doomed = {change.instance for change in run.goal.changes if isinstance(change, Delete)}
    standing = still_standing(run.touches, others)
    goal = reversal(standing, fleets, doomed)
    notes = (*goal.notes, *dict.fromkeys(_ceded(run, standing)), *_lasting(run))
    if notes:
        promise = f"Undid run {run.id}, as far as it can be."
    else:
        promise = f"Undid run {run.id}." if standing else f"Run {run.id} had changed nothing."
    return replace(goal, title=command("undo", run.id), promise=promise, notes=notes, undoes=run.id)


def reversal(touches: Iterable[Touch], fleets: Fleets, doomed: Container[str] = ()) -> Goal:
    """The goal that gives all that was touched its first state again."""
    reverse = _Reversal(doomed)
    seats: dict[str, Seats] = {}
    for touch, weighed in _firsts(touches):
        fleet = fleets[touch.pool.context]
        pool = fleet.pool(touch.pool)
        if pool is None:
            reverse.notes.append(f"{touch.pool} no longer exists.")
        elif isinstance(touch, CheckTouched):
            reverse.check(touch)
        else:
            reverse.member(touch, weighed, seats.setdefault(pool.ref.key, Seats(fleet, pool)))
    return reverse.goal(fleets)


class _Reversal:
    def __init__(self, doomed: Container[str]) -> None:
        self._doomed = doomed  # the instances that the run set out to delete
        self.notes: list[str] = []
        self._returns: list[Join | Recheck] = []
        self._leaves: list[Leave] = []
        self._short_handed: set[str] = set()

    def check(self, touch: CheckTouched) -> None:
        before = touch.before
        self._returns.append(
            Recheck(
                pool=touch.pool,
                name=before.name,
                fields={field: before.fields[field] for field in touch.fields},
                extra=dict(before.extra),
            )
        )

    def member(self, touch: MemberTouched, weighed: bool, seats: Seats) -> None:
        before, now = touch.before, seats.pool.find(touch.endpoint, touch.port)
        if now and before and before.instance and not is_same_server(now, before):
            if now.instance is None and now.state.rank < before.state.rank:
                self._leaves.append(replace(seats.leave(now, stale=True), abrupt=True))
            elif now.state.rank >= before.state.rank:
                return
            now = None
        if now and (before is None or now.state.rank > before.state.rank):
            leave = seats.leave(now, before.state if before else None)
            served = now.state.in_rotation and seats.pool.health(now) is not Health.UNHEALTHY
            self._leaves.append(replace(leave, abrupt=not (served or leave.owed)))
        if before is None:
            # An interrupted undo may have removed it, and not waited out its drain.
            self._leaves += seats.owed_by(Subject("", None, touch.endpoint, touch.port))
            return
        reweigh = weighed and bool(before.weight)
        if now and now.state.rank >= before.state.rank and not reweigh:
            return
        join = replace(restoring(seats.pool, before), reweigh=reweigh)
        was_failing = seats.pool.health(before) is Health.UNHEALTHY
        returning = now is None or now.state.rank < before.state.rank
        join = replace(join, gated=returning and not was_failing)
        if found := join if now else self._relocated(join, before, seats):
            self._returns.append(found)

    def _relocated(self, join: Join, before: Member, seats: Seats) -> Join | None:
        """A removed member's join, at the address that its instance has now."""
        directory = seats.fleet.directory
        if Can.NAME in seats.pool.can:
            return join
        if before.instance is None:
            if join.gated and directory.owner(before.endpoint) is None:
                return join
            why = "no instance of its own answers there"
        elif instance := directory.successor(before.instance.id, before.instance.name):
            same = [e for e in instance.endpoints if e.network == join.endpoint.network]
            if instance.id in self._doomed and instance.power is not Power.RUNNING:
                why = "it was shut down to be deleted"
            elif endpoint := min(same, key=lambda e: e.key != join.endpoint.key, default=None):
                return replace(join, endpoint=endpoint, instance=instance.id)
            else:
                why = "it has no address on that network now"
        else:
            why = "it was deleted"
        self._short_handed.add(join.pool.key)
        self.notes.append(
            f"{before.name} cannot come back to {join.pool}: {why}. Whatever took its place stays."
        )
        return None

    def goal(self, fleets: Fleets) -> Goal:
        by_context: dict[str, list[Leave]] = defaultdict(list)
        for leave in self._leaves:
            if leave.pool.key not in self._short_handed:
                by_context[leave.pool.context].append(leave)
        exits = (s for name, each in by_context.items() for s in departures(fleets[name], each))
        track = Track(staged(self._returns, *exits), replacement=bool(by_context))
        return Goal(title="roll back", tracks=(track,), notes=tuple(self.notes))


def _firsts(touches: Iterable[Touch]) -> Iterator[tuple[Touch, bool]]:
    """The first touch of each member or check, and whether any touch set the weight."""
    by_subject = defaultdict(list)
    for touch in touches:
        by_subject[touch.subject].append(touch)
    for each in by_subject.values():
        yield each[0], any(isinstance(t, MemberTouched) and t.weighed for t in each)


def _remaining(stages: Sequence[Stage], run: Run) -> tuple[Stage, ...]:
    def is_spent(change: Change) -> bool:
        return isinstance(change, Command | Create | Delete) and change.key in run.finished

    # A command cannot be observed, so all up to the last stage that ran its commands is history.
    start = max((n + 1 for n, stage in enumerate(stages) if all(map(is_spent, stage))), default=0)
    created = next(filter(None, (record.created for record in run.finished.values())), None)

    def resumed(change: Change) -> Change:
        finished = change.key in run.finished
        match change:
            case Join(instance="") if created:
                return replace(change, instance=created, doubtful=not finished)
            case Join():
                return replace(change, doubtful=not finished)
            case Leave():
                return replace(change, owed=run.owes(change))
            case Recheck():
                return replace(change, watched=change.watched and not finished)
        return change

    return staged(*([resumed(c) for c in stage if not is_spent(c)] for stage in stages[start:]))


def _ceded(run: Run, standing: Sequence[Touch]) -> Iterator[str]:
    keys = {touch.change for touch in run.touches} - {touch.change for touch in standing}
    for change in run.goal.changes:
        if change.key in keys and isinstance(change, PoolChange):
            what = "The health check" if isinstance(change, Recheck) else change.name
            yield f"{what} in {change.pool} is left as it is: that is a later run's doing."


def _lasting(run: Run) -> Iterator[str]:
    """What a run did, or may have begun, that no undo reverses."""
    for change in run.goal.changes:
        is_done = change.key in run.finished
        match change:
            case Create() if is_done:
                yield f"{change.name} was created by that run, and is kept."
            case Create():
                yield f"{change.name} may have been created by that run, and is kept if so."
            case Delete() if is_done:
                yield f"{change.name} was deleted, and cannot come back."
            case Command() if is_done:
                yield f"What the command did to {change.name} is not undone."
