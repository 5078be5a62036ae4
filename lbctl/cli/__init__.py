"""The command line. Until a command runs, it loads only click, so help and completion are quick."""


def main() -> None:
    from lbctl.cli.root import lbctl

    lbctl(prog_name="lbctl")
