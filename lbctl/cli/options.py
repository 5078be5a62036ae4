"""The options that commands share, and the App that each command is given."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import click

from lbctl.cli.params import DURATION, GUARD, MIN_HEALTHY, PROBE

Body = Callable[..., None]

context_option = click.option(
    "-c", "--context", envvar="LBCTL_CONTEXT", metavar="NAME", help="The context to work in."
)
timeout_option = click.option("--timeout", type=DURATION, help="For each wait.  [default: 5m]")
tags_option = click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="Instances with this tag; repeatable."
)
min_healthy_option = click.option(
    "--min-healthy", type=MIN_HEALTHY, help="The floor.  [default: 50%, rounded down, at least 1]"
)

EVERYWHERE = (
    context_option,
    click.option("--json", "as_json", is_flag=True, help="Print one JSON document."),
    click.option("-v", "--verbose", is_flag=True, help="Show each API call, on stderr."),
)
ON_CHANGES = (
    click.option("-y", "--yes", is_flag=True, help="Do not ask."),
    click.option("--dry-run", is_flag=True, help="Show the plan and write nothing."),
    timeout_option,
    click.option(
        "--drain", type=DURATION, envvar="LBCTL_DRAIN", help="The time that open connections get."
    ),
    min_healthy_option,
    click.option("--probe", type=PROBE, help="Test a member first; takes {address} and {port}."),
    click.option("--no-wait", is_flag=True, help="Skip the health waits that nothing depends on."),
    click.option("--allow", type=GUARD, multiple=True, help="Waive one guard; repeatable."),
)


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = args[: args.index("--")] if "--" in args else args[:]
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _fail(ctx, error, as_json="--json" in own)


def _fail(ctx: click.Context, error: click.UsageError, *, as_json: bool) -> NoReturn:
    """Tell a usage error as any other is told, in JSON too."""
    from lbctl.cli.output import Output
    from lbctl.core.errors import BadInput

    output = Output(as_json=as_json)
    output.fail(BadInput(error.format_message(), f"See `{ctx.command_path} --help`."))
    output.close()
    ctx.exit(BadInput.exit_code)


def reads(name: str, *lists: str) -> Callable[[Body], click.Command]:
    """Declare a command that changes no pool. Its JSON always has these `lists`."""
    return functools.partial(_declare, name, EVERYWHERE, lists)


def changes(name: str) -> Callable[[Body], click.Command]:
    """Declare a command that shows a plan, asks, and carries it out."""
    return functools.partial(_declare, name, ON_CHANGES + EVERYWHERE, ("steps", "findings"))


def _declare(
    name: str, shared: tuple[Callable[[Body], Body], ...], lists: tuple[str, ...], body: Body
) -> click.Command:
    @click.pass_context
    @functools.wraps(body)
    def run(ctx: click.Context, /, **params: Any) -> None:
        from lbctl.cli.app import App, Flags

        flags = Flags(**{key: params.pop(key) for key in Flags.__struct_fields__ if key in params})
        ctx.exit(App(flags, ctx.obj, lists).invoke(lambda app: body(app, **params)))

    command = click.command(name, cls=Command)(run)
    for option in shared:
        option(command)
    return command


def member_arguments(body: Body) -> Body:
    """`POOL INSTANCE...`, or `--everywhere INSTANCE...`."""
    body = click.option("--everywhere", is_flag=True, help="In every pool; give no POOL.")(body)
    return click.argument("words", metavar="POOL INSTANCE...", nargs=-1)(tags_option(body))
