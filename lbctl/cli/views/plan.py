"""A plan, for people: grouped by pool, and readable without colour."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lbctl.cli.output import Line, Span
from lbctl.cli.views.findings import finding_lines
from lbctl.cli.views.layout import columns, paragraph
from lbctl.cli.views.pools import serving, serving_word
from lbctl.cli.views.steps import detail, sign, subject
from lbctl.core.planner import Outlook, Plan
from lbctl.core.steps import Action, Step


def plan_lines(plan: Plan, width: int) -> Iterator[Line]:
    groups: dict[str, list[Step]] = defaultdict(list)
    for step in plan.steps:
        if step.action is not Action.CHECKPOINT:
            groups[step.pool.key if step.pool else step.action].append(step)
    if not groups:
        yield "Nothing to do."
    for number, (key, steps) in enumerate(groups.items()):
        if number:
            yield ""
        if outlook := plan.outlooks.get(key):
            yield _heading(outlook)
        yield from _step_lines(steps, width)
    for note in plan.goal.notes:
        yield ""
        yield from paragraph(note, width, style="yellow")
    yield from finding_lines(plan.findings, width)


def _heading(outlook: Outlook) -> Line:
    pool = outlook.pool
    tally = f"{serving(pool, pool.members)} -> {serving(pool, outlook.after)}"
    return [(str(pool.ref), "bold"), f"  {serving_word(pool)} {tally}"]


def _step_lines(steps: Sequence[Step], width: int) -> Iterator[Line]:
    rows: list[list[Span]] = []
    for step in steps:
        mark, style = sign(step)
        rows.append([(f"{mark} {step.action}", style), subject(step), detail(step)])
    for step, line in zip(steps, columns(rows, 2), strict=True):
        yield line
        for remark in step.remarks:
            yield from paragraph(remark, width, 6, "dim")
