"""Health: once, until it is good, or for as long as the operator watches."""

import asyncio
from contextlib import suppress

from lbctl.cli.app import App
from lbctl.cli.survey import Survey
from lbctl.core.errors import BadInput, Uncertain
from lbctl.polling import Poll

WATCH_INTERVAL = 2.0


def show_health(app: App, target: str | None, *, wait: bool, watch: bool) -> None:
    if wait and watch:
        raise BadInput("--wait and --watch exclude each other.", "Give one of them.")
    if watch:
        with suppress(KeyboardInterrupt):
            app.run(_watch(app, target))
        return
    survey = app.run(_until_healthy(app, target, app.flags.policy().timeout if wait else 0))
    survey.show(app, reasons=True)
    app.exit_code = 0 if survey.is_healthy else 1


async def _until_healthy(app: App, target: str | None, timeout: float) -> Survey:
    poll = Poll(timeout)
    survey = await Survey.take(app, target)
    while not survey.is_healthy and not poll.expired:
        await poll.pause()
        try:
            survey = await Survey.take(app, target)
        except Uncertain as outage:
            await poll.wait_out(outage)
    return survey


async def _watch(app: App, target: str | None) -> None:
    shown = None
    while True:
        lines = list((await Survey.take(app, target)).lines(reasons=True))
        if lines != shown:
            app.output.out.print_all(lines)
        shown = lines
        await asyncio.sleep(WATCH_INTERVAL)
