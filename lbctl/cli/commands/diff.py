from __future__ import annotations

from typing import TYPE_CHECKING

import click

from lbctl.cli.options import min_healthy_option, reads, timeout_option
from lbctl.cli.params import GUARD

if TYPE_CHECKING:
    from lbctl.cli.app import App


@reads("diff", "steps", "findings")
@click.argument("file", type=click.Path(readable=False), required=False)
@min_healthy_option
@click.option("--allow", type=GUARD, multiple=True, help="Waive one guard; repeatable.")
@timeout_option
def command(app: App, file: str | None) -> None:
    """Show what `apply` would do to make the pools match a manifest.

    FILE defaults to lbctl.toml, and `lbctl export` writes a first one. Nothing is changed.

    Exit 0 means that the pools match, and exit 1 that they differ.

    \b
    Example:
      lbctl diff
    """
    from lbctl.cli.desired import diff

    diff(app, file)
