from __future__ import annotations

from typing import TYPE_CHECKING

import click

from lbctl.cli.completion import values
from lbctl.cli.options import changes

if TYPE_CHECKING:
    from lbctl.cli.app import App


@changes("undo")
@click.argument("run", required=False, shell_complete=values.runs)
def command(app: App, run: str | None) -> None:
    """Reverse what a run really changed: the one you pick, or in a script the latest.

    Exit 0 means that its members and checks are as they were before it, but for whatever the
    plan says cannot come back.

    \b
    Example:
      lbctl undo --dry-run
    """
    from lbctl.cli.runs import undo

    undo(app, run)
