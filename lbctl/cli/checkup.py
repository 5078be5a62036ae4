"""doctor: whether each context answers, and all that lbctl finds there."""

from collections.abc import Iterator

from lbctl.cli.app import App
from lbctl.cli.changes import raise_gravest
from lbctl.cli.contexts import Context
from lbctl.cli.output import Line
from lbctl.cli.reading import read_what_answers
from lbctl.cli.views.findings import finding_lines
from lbctl.core.comparison import Reading
from lbctl.core.errors import LbctlError
from lbctl.core.findings import findings
from lbctl.core.model import Finding, Severity
from lbctl.core.text import count
from lbctl.polling import together


def examine(app: App) -> None:
    chosen = app.contexts.some(app.flags.context)  # which also checks default_context
    contexts = chosen if app.flags.context else app.contexts.all
    readings = app.run(together(read_what_answers(app, context) for context in contexts))
    found: list[Finding] = []
    failures: list[LbctlError] = []
    for context, reading in zip(contexts, readings, strict=True):
        seen = findings(reading.fleet, reading.fleet.pools) if reading.fleet else []
        app.output.show(_context_lines(context, reading, seen, app.output.out.width))
        failed = [*filter(None, [reading.failure]), *reading.unread.values()]
        found += [*(_unreadable(context, error) for error in failed), *seen]
        failures += failed
    warnings = sum(finding.severity is Severity.WARNING for finding in found)
    tally = f"{count(warnings, 'warning')}, {count(len(found) - warnings, 'notice')}."
    app.output.show([(tally, "bold yellow" if warnings else "bold green")], findings=found)
    raise_gravest(app, failures)
    app.exit_code = 1 if warnings else 0


def _context_lines(
    context: Context, reading: Reading, seen: list[Finding], width: int
) -> Iterator[Line]:
    name = context.name + f" ({context.provider})" * (context.name != context.provider)
    if fleet := reading.fleet:
        sizes = (
            count(len(fleet.listed), "balancer"),
            count(len(fleet.pools), "pool"),
            count(len(list(fleet.directory)), "instance"),
        )
        yield [(name, "bold"), ("  access works", "green"), f": {', '.join(sizes)}"]
    else:
        yield [(name, "bold"), ("  cannot be read", "bold red")]
    yield from finding_lines(seen, width)
    yield ""


def _unreadable(context: Context, error: LbctlError) -> Finding:
    fix = error.fix or "Check the context's endpoint and credentials."
    return Finding("unreadable", Severity.WARNING, context.name, error.message, fix)
