"""The command line. Until a command runs, it loads only click, so help and completion are quick."""

import os


def main() -> None:
    from lbctl.cli.root import lbctl

    if "_LBCTL_COMPLETE" in os.environ:
        from lbctl.cli.completion.shells import register

        register()
    lbctl(prog_name="lbctl")
