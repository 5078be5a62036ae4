"""Finding a run in the journal, and resuming or undoing it."""

from collections.abc import Iterator
from dataclasses import replace

from lbctl.cli.app import App
from lbctl.cli.changes import carry_out
from lbctl.core.errors import BadInput, Refused
from lbctl.core.fleet import Fleet, Fleets
from lbctl.core.goal import Create, Delete, Policy
from lbctl.core.goals import recovery
from lbctl.core.history import Ending, Run
from lbctl.core.planner import make_plan
from lbctl.core.text import command, listed
from lbctl.polling import together
from lbctl.store.journal import Journal, read_run, run_ids


def latest_runs(app: App) -> Iterator[Run]:
    """The runs in the context that was asked for, or else in any."""
    context = app.context.name if app.flags.context else None
    for id in run_ids():
        try:
            run = read_run(id)
        except BadInput as damage:
            app.output.warn(damage)
            continue
        if run and (context is None or context in _contexts(run) or not _contexts(run)):
            yield run


def pick_run(typed: str) -> Run:
    """A run by its id, or by the start or the end of it."""
    part = typed.strip()
    ids = [id for id in run_ids() if part and (id.startswith(part) or id.endswith(part))]
    if len(ids) > 1:
        raise BadInput(f"{part!r} could be any of these runs: {listed(ids)}.", "Give more of it.")
    if ids and (run := read_run(ids[0])):
        return run
    raise BadInput(f"There is no run {part!r}.", "`lbctl history` lists the runs.")


def resume(app: App, typed: str | None) -> None:
    unfinished = (run for run in latest_runs(app) if run.ending.unfinished)
    run = pick_run(typed) if typed else next(unfinished, None)
    if run is None or run.ending is Ending.DONE:
        app.output.show(["Nothing to resume."])
        return
    if not run.ending.unfinished:
        raise Refused(f"Run {run.id} is over ({run.ending}).", f"To try it again: {run.goal.title}")
    fleets = _observe(app, run)
    with Journal(run.id) as journal:
        if journal.records != run.records:
            raise Refused(f"Run {run.id} went on in another process.", "See `lbctl history`.")
        last = run.attempts[-1]
        floors = None if app.flags.min_healthy else last.floors
        plan = make_plan(recovery.remainder(run), fleets, app.flags.policy(last.policy), floors)
        app.output.out.print((f"Resuming: {run.goal.title}", "bold"), "")
        carry_out(app, plan, fleets, journal)


def undo(app: App, typed: str | None) -> None:
    # Were it the latest run that is not undone yet, a repeated undo would walk back through time.
    changes = (run for run in latest_runs(app) if not run.goal.undoes)
    run = pick_run(typed) if typed else next(changes, None)
    if run is None:
        app.output.show(["Nothing to undo."])
    elif run.ending is Ending.UNDONE:
        app.output.show([f"Run {run.id} is undone already. For another: {command('undo', 'RUN')}"])
    elif run.running:
        raise Refused(f"Run {run.id} is still going, in another process.", "Stop it first.")
    else:
        fleets = _observe(app, run)
        # The run's waivers stay with it, but its pace suits the same pools again.
        pace = run.attempts[-1].policy
        policy = app.flags.policy(Policy(timeout=pace.timeout, drain=pace.drain))
        app.output.out.print((f"Undoing: {run.goal.title}", "bold"), "")
        carry_out(app, make_plan(recovery.undo(run, fleets), fleets, policy), fleets)


def _observe(app: App, run: Run) -> Fleets:
    ids = {(pool.context, pool.balancer.id) for pool in run.goal.pools}

    async def observe(name: str) -> Fleet:
        fleet = await app.observe(
            app.contexts.named(name), lambda refs: [r for r in refs if (name, r.id) in ids]
        )
        return replace(fleet, runs=[other for other in fleet.runs if other.id != run.id])

    return {fleet.context: fleet for fleet in app.run(together(map(observe, _contexts(run))))}


def _contexts(run: Run) -> set[str]:
    of_instances = {c.context for c in run.goal.changes if isinstance(c, Create | Delete)}
    return of_instances | {pool.context for pool in run.goal.pools}
