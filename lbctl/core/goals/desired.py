"""diff and apply: how one pool differs from its entry in a manifest."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from lbctl.core.bindings import BindingKey
from lbctl.core.errors import BadInput
from lbctl.core.findings import findings
from lbctl.core.goal import Join, Leave, Recheck
from lbctl.core.goals.checks import ignored_fields, pick_check, recheck
from lbctl.core.goals.roster import Roster
from lbctl.core.history import Run
from lbctl.core.manifest import Entry, blaming, check_key
from lbctl.core.model import Check, CheckValue, Finding, Health, Pool, Severity
from lbctl.core.selectors import Selectors
from lbctl.core.text import listed


class Difference(Struct, frozen=True, kw_only=True):
    entry: Entry
    pool: Pool
    arrivals: tuple[Join | Recheck, ...]  # the first stage
    leaves: tuple[Leave, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    forget: tuple[BindingKey, ...]

    @property
    def is_replacement(self) -> bool:
        return bool(self.leaves) and any(isinstance(c, Join) and c.gated for c in self.arrivals)


def difference(title: str, entry: Entry, pool: Pool, selectors: Selectors) -> Difference:
    fleet = selectors.fleet
    rechecks = []
    ignored: dict[str, str] = {}
    for _, check, wanted in wanted_checks(entry, pool):
        reasons = ignored_fields(check, wanted)
        ignored |= {f"check's {field}": reason for field, reason in reasons.items()}
        heeded = {field: value for field, value in wanted.items() if field not in reasons}
        rechecks.append(recheck(pool, check, heeded))
    roster = Roster(entry, pool, selectors)
    notices = (_ignored(pool, *each) for each in (roster.ignored | ignored).items())
    earlier = [run for run in fleet.runs_on(pool) if run.goal.title == title and not run.running]
    owed = [change for run in earlier for change in _owed(run, pool, roster, fleet.seen_at)]
    # Of two changes with one key, the later stands.
    arrivals = (
        *roster.reweighs,
        *(change for change in owed if not isinstance(change, Leave)),
        *roster.joins,
        *filter(None, rechecks),
    )
    return Difference(
        entry=entry,
        pool=pool,
        arrivals=arrivals,
        leaves=(*(change for change in owed if isinstance(change, Leave)), *roster.leaves),
        findings=(*findings(fleet, [pool]), *notices),
        notes=(*roster.notes, *_resting(pool, roster, arrivals)),
        forget=tuple(roster.forget),
    )


def wanted_checks(
    entry: Entry, pool: Pool
) -> Iterator[tuple[str, Check, Mapping[str, CheckValue]]]:
    """Each check that an entry manages, with its place in the file and the wanted fields."""
    for name, wanted in entry.checks.items():
        place = f"{entry.place}.{check_key(name)}"
        with blaming(place):
            if name is None and len(pool.checks) > 1:
                tables = listed(f"[pools.{check_key(check.name)}]" for check in pool.checks)
                raise BadInput(f"{pool.ref} has {len(pool.checks)} checks.", f"Use {tables}.")
            check = pick_check(pool, name)
        yield place, check, wanted


def _owed(run: Run, pool: Pool, roster: Roster, now: float) -> Iterator[Join | Leave | Recheck]:
    """What an interrupted apply began in this pool, where the pool itself no longer shows it."""
    begun = {t.change for t in run.touches if t.pool.key == pool.ref.key} - run.finished.keys()
    returning = {join.endpoint.key for join in roster.joins}
    weights = {join.key: join.weight for join in roster.reweighs}
    policy, age = run.attempts[-1].policy, now - run.updated_at
    for change in run.goal.changes:
        match change:
            case Join(gated=True) if change.key in begun:
                member = pool.find(change.endpoint, change.port)
                if member and member.id in roster.kept:
                    serves = member.state.in_rotation and pool.health(member) is Health.HEALTHY
                    if roster.leaves or not serves:
                        weight = weights.get(change.key, change.weight)
                        reweigh = change.key in weights
                        yield replace(change, doubtful=True, weight=weight, reweigh=reweigh)
            case Leave(member=member) if change.pool.key == pool.ref.key and run.owes(change):
                gone = not pool.current(member) and member.endpoint.key not in returning
                if gone and age < (policy.drain or pool.drain_time):
                    yield replace(change, owed=True)
            case Recheck() if change.key in begun and (check := pool.check(change.name)):
                if check.fields | change.fields == check.fields and age < policy.timeout:
                    yield change


def _resting(pool: Pool, roster: Roster, arrivals: tuple[Join | Recheck, ...]) -> Iterator[str]:
    admitted = {c.endpoint.key for c in arrivals if isinstance(c, Join) and c.gated}
    resting = (m for m in roster.kept.values() if not m.state.in_rotation)
    if names := [member.name for member in resting if member.endpoint.key not in admitted]:
        yield f"Out of rotation in {pool.ref}, until `lbctl undrain`: {listed(names)}."


def _ignored(pool: Pool, field: str, reason: str) -> Finding:
    return Finding(
        "ignored-field",
        Severity.NOTICE,
        str(pool.ref),
        f"The {field} in the manifest has no effect: {reason.rstrip('.')}.",
        "Leave it out of the manifest.",
    )
