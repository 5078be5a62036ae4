"""A step in words."""

import shlex

from lbctl.cli.views.pools import check_value
from lbctl.core.goal import Command, Join, Leave, Recheck
from lbctl.core.model import Check, Member, State
from lbctl.core.steps import Action, Step
from lbctl.core.text import format_address, format_duration

_SIGNS = {
    Action.ATTACH: ("+", "green"),
    Action.CREATE: ("+", "green"),
    Action.DETACH: ("-", "red"),
    Action.DELETE: ("-", "bold red"),
}


def sign(step: Step) -> tuple[str, str]:
    return _SIGNS.get(step.action, (" ", "dim") if step.action.only_waits else ("~", "yellow"))


def subject(step: Step) -> str:
    """Who or what a step is about: a name beside its address, where it has both."""
    match change := step.change:
        case Join():
            name, address = change.name, format_address(change.endpoint.address, change.port)
            return address if name == change.endpoint.address else f"{name} {address}".strip()
        case Leave(member=member):
            address = format_address(member.endpoint.address, member.port)
            return f"{member.name} {address}" if member.instance else address or member.name
        case Recheck():
            return f"check {change.name}"
    return change.name if change else ""


def detail(step: Step) -> str:
    """What a step changes, as before and after, or how long it waits."""
    change, before = step.change, step.before
    if step.action is Action.WAIT_DRAINED:
        time = format_duration(step.seconds)
        return f"until idle, at most {time}" if step.watched else f"timer of {time}"
    if isinstance(change, Command):
        return shlex.join(change.argv)
    if isinstance(change, Recheck) and isinstance(before, Check):
        return ", ".join(
            f"{field} {check_value(field, before.fields[field])} -> {check_value(field, value)}"
            for field, value in change.fields.items()
            if value != before.fields[field]
        )
    if isinstance(change, Join) and step.action is Action.ATTACH:
        held = step.state is State.DRAINING and change.state.in_rotation
        terms = [
            f"weight {change.weight}" if change.weight else "",
            "held back" if held else "" if step.state is State.ACTIVE else f"as {step.state}",
        ]
        return ", ".join(filter(None, terms))
    if isinstance(change, Join) and isinstance(before, Member) and step.action is Action.SET_WEIGHT:
        return f"{before.weight} -> {change.weight}"
    if isinstance(before, Member) and step.state and step.action is not Action.ADMIT:
        return f"{before.state} -> {step.state}"
    return ""
