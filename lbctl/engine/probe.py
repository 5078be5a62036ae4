"""Testing a new member from this machine, before the balancer hears of it."""

import asyncio
from urllib.parse import urlsplit

from lbctl.core.errors import CheckFailed
from lbctl.core.text import format_duration
from lbctl.engine.events import Say
from lbctl.polling import Poll

PROBE_TIMEOUT = 5.0


async def until_answering(name: str, url: str, timeout: float, waiting: Say) -> None:
    poll = Poll(timeout)
    while problem := await _problem(url):
        if poll.expired:
            raise CheckFailed(
                f"{name} did not pass the probe {url.partition('?')[0]} within "
                f"{format_duration(timeout)}: {problem}.",
                "Check that its service is up, and that this machine can reach it.",
            )
        waiting(f"probe: {problem}")
        await poll.pause()


async def _problem(url: str) -> str | None:
    import httpx

    parts = urlsplit(url)
    try:
        async with asyncio.timeout(PROBE_TIMEOUT):
            if parts.scheme == "tcp":
                _, connection = await asyncio.open_connection(parts.hostname, parts.port)
                connection.close()
                return None
            # A member is dialled by address, which its certificate does not name; nothing secret
            # is sent, and only the status is read.
            client = httpx.AsyncClient(verify=False, trust_env=False)
            async with client, client.stream("GET", url) as response:
                return None if response.status_code < 400 else f"HTTP {response.status_code}"
    except (TimeoutError, httpx.TimeoutException):
        return "no answer"
    except (OSError, httpx.HTTPError, httpx.InvalidURL):
        return "no connection"
