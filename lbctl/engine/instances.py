"""Creating and deleting instances, and running the operator's command on one."""

import asyncio
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from lbctl.core.directory import holds
from lbctl.core.errors import BadInput, Busy, CheckFailed, Refused, Uncertain
from lbctl.core.goal import Command, Delete
from lbctl.core.provider import Cloner
from lbctl.engine.brake import Brake
from lbctl.engine.events import Say
from lbctl.engine.site import Site
from lbctl.polling import Poll

T = TypeVar("T")

LARGEST_USER_DATA = 1024 * 1024
STDERR = 2


def cloner_of(site: Site) -> Cloner:
    if isinstance(site.provider, Cloner):
        return site.provider
    raise Refused(
        f"lbctl cannot create or delete instances on {site.provider_name}.",
        "Create the new instance yourself, run `lbctl replace-instance OLD NEW --rebind`, "
        "and delete the old one once that exits 0.",
    )


def read_user_data(path: str | None) -> bytes | None:
    if path is None:
        return None
    try:
        with Path(path).open("rb") as file:
            content = file.read(LARGEST_USER_DATA + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check --user-data.") from None
    if len(content) > LARGEST_USER_DATA:
        raise BadInput(f"{path} is larger than 1 MiB.", "Check --user-data.")
    return content


async def advance(
    call: Callable[[], Awaitable[T]], site: Site, brake: Brake, timeout: float, waiting: Say
) -> T:
    """Repeat one of a cloner's calls until it is through."""
    poll = Poll(timeout)
    while True:
        try:
            async with brake.in_flight():
                return await call()
        except (Busy, Uncertain) as delay:
            waiting(delay.message)
            await poll.wait_out(delay)
            if isinstance(delay, Uncertain):
                # The next call looks for what this one made, so that must have had time to show.
                await asyncio.sleep(site.provider.read_lag)


async def require_unused(site: Site, delete: Delete) -> None:
    """Look for an instance again in every pool, since somebody may have attached it meanwhile."""
    fleet = await site.observe()
    instance = await site.instance(delete.instance)
    for pool in fleet.pools:
        if instance and any(holds(instance, member.endpoint) for member in pool.members):
            raise Refused(
                f"{delete.name} is a member of {pool.ref}, so it was not deleted.",
                "Run the command again to move that membership too.",
            )


async def run_command(command: Command, brake: Brake) -> None:
    def run() -> int:
        # Its output goes to stderr, since stdout may be a JSON document.
        return subprocess.run(command.argv, stdout=STDERR, check=False).returncode

    try:
        async with brake.in_flight():
            code = await asyncio.to_thread(run)
    except (OSError, ValueError) as error:
        problem = f"could not start ({getattr(error, 'strerror', error)})"
    else:
        if code == 0:
            return
        problem = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
    raise CheckFailed(
        f"The command for {command.name} {problem}. {command.name} is still out of its pools."
    )
