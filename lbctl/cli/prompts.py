"""Questions, asked only on a terminal."""

import sys

from lbctl.core.planner import Plan


def confirm_plan(plan: Plan) -> bool:
    import questionary
    from prompt_toolkit.output import create_output

    question = questionary.confirm(
        "Go ahead?", default=False, auto_enter=False, output=create_output(sys.stderr)
    )
    return bool(question.unsafe_ask())
