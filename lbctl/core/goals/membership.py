"""attach, detach, drain and undrain."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lbctl.core.errors import BadInput, Refused
from lbctl.core.fleet import Fleet
from lbctl.core.goal import Goal, Join, Leave, Track, staged
from lbctl.core.goals.seats import Seats, departures, ignored_values
from lbctl.core.model import Can, Member, Pool, Power, State
from lbctl.core.subjects import Subject
from lbctl.core.text import listed


def attach(
    title: str,
    fleet: Fleet,
    pool: Pool,
    subjects: Sequence[Subject],
    port: int | None = None,
    weight: int | None = None,
) -> Goal:
    seats, joins = Seats(fleet, pool), []
    for subject in subjects:
        if subject.selected and subject.instance and subject.instance.power is Power.STOPPED:
            continue
        wanted = subject.port or port
        if port and wanted != port:
            raise BadInput(f"{subject.name} is given two ports.", "Give it one of them.")
        for field, reason in ignored_values(pool, wanted, weight).items():
            raise BadInput(f"The {field} would be ignored: {reason}.", f"Leave out the {field}.")
        for join in joins_for(seats, subject, wanted):
            joins.append(replace(join, weight=weight, reweigh=True) if weight else join)
    return Goal(
        title=title,
        tracks=(Track(staged(joins)),),
        promise=f"In rotation in {pool.ref}: {_names(joins)}.",
    )


def joins_for(seats: Seats, subject: Subject, port: int | None) -> list[Join]:
    """A subject's present memberships on a port, or else a new one."""
    named_anew = subject.endpoint and subject.endpoint.address not in ("", subject.endpoint.key)
    present = [
        member
        for member in subject.members(seats.fleet, seats.pool)
        if not member.leaving and not named_anew
        if port in (None, member.port) or Can.PORT not in seats.pool.can
    ]
    return list(map(seats.stay, present)) or [seats.enter(subject, port=port)]


def detach(title: str, fleet: Fleet, pools: Sequence[Pool], subjects: Sequence[Subject]) -> Goal:
    leaves: list[Leave] = []
    forget = []
    for subject in subjects:
        subject.refuse_other_address(fleet, pools)
    for seats in (Seats(fleet, pool) for pool in pools):
        for subject in subjects:
            leaves += map(seats.leave, subject.members(fleet, seats.pool))
            leaves += seats.owed_by(subject)
            for binding, stale in subject.lapsed(fleet, seats.pool):
                forget.append(binding.key)
                leaves += [seats.leave(stale, stale=True)] if stale else []
    where = pools[0].ref if len(pools) == 1 else "every pool"
    return Goal(
        title=title,
        tracks=(Track(staged(*departures(fleet, leaves))),),
        promise=f"Out of {where}: {_names(subjects)}.",
        forget=tuple(forget),
    )


def drain(title: str, fleet: Fleet, pools: Sequence[Pool], subjects: Sequence[Subject]) -> Goal:
    leaves = []
    for seats, member in _memberships(fleet, pools, subjects):
        if Can.DRAIN in seats.pool.can:
            leaves.append(seats.leave(member, State.DRAINING))
        # A pool that sends it no requests, such as an outbound one, has nothing to drain.
        elif seats.pool.takes_traffic or len(pools) == 1:
            arguments = (fleet.argument(seats.pool), member.name)
            raise seats.pool.sealed or Refused(
                f"{seats.pool.ref} cannot keep a member without sending it traffic.",
                f"Take it out with `{fleet.command('detach', *arguments)}`, "
                f"and put it back with `{fleet.command('attach', *arguments)}`.",
            )
    return Goal(
        title=title,
        tracks=(Track(staged(leaves)),),
        promise=f"Out of rotation: {_names(leaves)}.",
    )


def undrain(title: str, fleet: Fleet, pools: Sequence[Pool], subjects: Sequence[Subject]) -> Goal:
    joins = [seats.stay(member) for seats, member in _memberships(fleet, pools, subjects)]
    return Goal(
        title=title, tracks=(Track(staged(joins)),), promise=f"In rotation: {_names(joins)}."
    )


def _memberships(
    fleet: Fleet, pools: Sequence[Pool], subjects: Sequence[Subject]
) -> Iterator[tuple[Seats, Member]]:
    all_seats = [Seats(fleet, pool) for pool in pools]
    for subject in subjects:
        found = [(s, m) for s in all_seats for m in subject.members(fleet, s.pool) if not m.leaving]
        if not found and not subject.selected:
            where, pool = (pools[0].ref, fleet.argument(pools[0])) if len(pools) == 1 else _ANY
            raise BadInput(
                f"{subject.name} is not a member of {where}.",
                f"To add it: {fleet.command('attach', pool, subject.name)}",
            )
        yield from found


_ANY = ("any pool", "POOL")


def _names(named: Sequence[Subject | Join | Leave]) -> str:
    return listed(dict.fromkeys(each.name for each in named)) or "nobody"
