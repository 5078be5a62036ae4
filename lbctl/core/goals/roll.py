"""roll: a few instances at a time leave all their pools, are worked on, and come back."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lbctl.core.errors import BadInput
from lbctl.core.fleet import Fleet
from lbctl.core.goal import Change, Command, Goal, Join, Leave, Track, staged
from lbctl.core.goals.seats import Seats, departures
from lbctl.core.model import Can, Member, Pool, State
from lbctl.core.text import count

Seat = tuple[Seats, Member]


def roll(title: str, fleet: Fleet, pool: Pool, batch: int, argv: Sequence[str]) -> Goal:
    turns: dict[str, Member] = {}
    for member in sorted(pool.members, key=lambda member: _natural(member.name)):
        if not member.leaving:
            turns.setdefault(_identity(member), member)
    if not turns:
        raise BadInput(f"{pool.ref} has no members to roll.", "Attach some first.")

    held: dict[str, list[Seat]] = {identity: [] for identity in turns}
    for seats in (Seats(fleet, each) for each in fleet.pools):
        for member in seats.pool.members:
            if not member.leaving and _identity(member) in held:
                held[_identity(member)].append((seats, member))

    members = list(turns.values())
    batches = (members[start : start + batch] for start in range(0, len(members), batch))
    stages = (stage for each in batches for stage in _turn(fleet, each, held, argv))
    return Goal(
        title=title,
        tracks=(Track(staged(*stages), replacement=True),),
        promise=f"Rolled {count(len(members), 'instance')} of {pool.ref}.",
    )


def _turn(
    fleet: Fleet, batch: list[Member], held: dict[str, list[Seat]], argv: Sequence[str]
) -> Iterator[Sequence[Change]]:
    places = [seat for member in batch for seat in held[_identity(member)]]
    leaves = [seats.leave(member, _resting(seats.pool)) for seats, member in places]
    yield from departures(fleet, leaves)
    yield [_command(member, argv) for member in batch]
    joins = [_returning(seats, member) for seats, member in places]
    yield joins
    # A member that rested in its pool is stale if its instance came back somewhere else.
    yield [
        Leave(pool=leave.pool, member=leave.member, abrupt=True)
        for leave, join in zip(leaves, joins, strict=True)
        if leave.until and join.instance
    ]


def _returning(seats: Seats, member: Member) -> Join:
    instance = None if Can.NAME in seats.pool.can else member.instance
    return replace(
        seats.stay(member),
        instance=instance.id if instance else None,
        state=member.state,
        extra=dict(member.extra),
        doubtful=True,
        volatile=bool(instance),
        by_name=len(seats.fleet.directory.named(member.name)) == 1,
    )


def _command(member: Member, argv: Sequence[str]) -> Command:
    values = {"name": member.name, "id": _identity(member), "address": member.endpoint.address}
    # One pass, so that a name which holds "{id}" stays as it is; other braces are the program's.
    filled = tuple(re.sub(r"\{(name|id|address)\}", lambda m: values[m[1]], word) for word in argv)
    for word, template in zip(filled, argv, strict=True):
        if word.startswith("-") and not template.startswith("-"):
            raise BadInput(
                f"{word!r} would reach the command as an option.",
                "Rename the instance, or use {id} or {address}.",
            )
    return Command(name=member.name, instance=_identity(member), argv=filled)


def _resting(pool: Pool) -> State | None:
    """The furthest out that a member can be while it stays in the pool."""
    return next((phase.state for phase in reversed(pool.leave) if phase.state), None)


def _identity(member: Member) -> str:
    return member.instance.id if member.instance else member.endpoint.key


def _natural(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
