"""`diff --terraform`: read a plan, and the contexts that it could touch."""

import sys

import click

from lbctl.cli.app import App
from lbctl.cli.views.findings import finding_lines
from lbctl.core.errors import BadInput
from lbctl.core.model import Severity
from lbctl.core.text import command
from lbctl.polling import together
from lbctl.terraform.findings import changes_by_cloud, plan_findings
from lbctl.terraform.plan import MAX_BYTES, Plan, parse_plan


def diff_terraform(app: App, path: str) -> None:
    plan = _read(path)
    clouds = changes_by_cloud(plan)
    chosen = [c for c in app.contexts.some(app.flags.context) if c.provider in clouds]
    fleets = app.run(together(map(app.observe, chosen)))

    def how_to_check(cloud: str) -> str:
        others = (c.name for c in app.contexts.all if c.provider == cloud and c not in chosen)
        commands = [command("diff", ["--terraform", path, "-c", name]) for name in others]
        return "; or: ".join(commands) or (
            "Plan again if the plan is old. Otherwise add a context for it: lbctl context add"
        )

    findings = plan_findings(plan, fleets, app.flags.min_healthy, how_to_check)
    warned = any(finding.severity is Severity.WARNING for finding in findings)
    verdict = (
        "Applying this plan as it is could drop requests."
        if warned
        else "This plan leaves every serving member alone. Listeners and firewalls are not checked."
    )
    app.output.show([verdict, *finding_lines(findings, app.output.out.width)], findings=findings)
    app.exit_code = int(warned)


def _read(path: str) -> Plan:
    source = "Standard input" if path == "-" else path
    fix = "Give the output of `terraform show -json PLAN` as a file, or pipe it to -."
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInput("Nothing is piped to standard input.", fix)
    try:
        with click.open_file(path, "rb") as file:
            return parse_plan(file.read(MAX_BYTES + 1), source)
    except OSError as error:
        raise BadInput(f"{source} cannot be read: {error.strerror}.", fix) from None
