"""The `lbctl` group, which loads a command only when it is called."""

from importlib import import_module

import click

COMMANDS = {
    "Look": {
        "list": "Show balancers, pools and members",
        "instances": "Show instances and the pools each is in",
        "health": "Show each member's health and the reason",
        "doctor": "Check credentials and report every finding",
    },
    "Change": {
        "attach": "Add instances to a pool and wait for health",
        "detach": "Drain instances, then remove them",
        "drain": "Take members out of rotation, keeping them",
        "undrain": "Put drained members back in rotation",
        "replace-instance": "Move every membership to another instance",
        "roll": "Run a command on each member while it is out",
        "health-check": "Show or change a pool's health check",
    },
    "Desired state": {
        "diff": "Compare the pools with a manifest or a Terraform plan",
        "apply": "Make the pools match a manifest",
        "export": "Print the pools as a manifest",
    },
    "Recover": {
        "history": "Show past runs",
        "resume": "Finish an interrupted run",
        "undo": "Reverse what a run changed",
    },
    "Set up": {
        "context": "Manage the accounts that lbctl talks to",
        "sandbox": "Start emulated clouds to try lbctl on",
        "demo": "Watch lbctl mend a simulated fleet",
    },
}


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.lower()
        if name not in self.list_commands(ctx):
            return None
        module = import_module(f"lbctl.cli.commands.{name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for purpose, commands in COMMANDS.items():
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


@click.group(cls=Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lbctl")
def lbctl() -> None:
    """Change which servers stand behind a load balancer without dropping requests."""
