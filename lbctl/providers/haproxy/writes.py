"""The commands that carry out each edit. Wherever they stop, no unchecked server has traffic."""

from collections.abc import Sequence

from lbctl.core.errors import Busy, ProviderError
from lbctl.core.model import State
from lbctl.core.provider import Add, SetCheck, Update
from lbctl.core.text import format_address, listed
from lbctl.providers.haproxy.api import Command, Rejected, RuntimeApi
from lbctl.providers.haproxy.rules import STATIC_FIX
from lbctl.providers.haproxy.wire import Admin, Backend, Server, session_targets

_STATE_WORDS = {State.DRAINING: "drain", State.DISABLED: "maint"}


async def add(api: RuntimeApi, edit: Add, options: Sequence[str]) -> None:
    target = f"{edit.pool.ref.id}/{edit.endpoint.key}"
    address = format_address(edit.endpoint.address, edit.port)
    try:
        await api.change(("add", "server", target, address, *options))  # starts in maintenance
    except Rejected as error:
        if error.reply.startswith("Already exists"):
            raise Busy(f"Someone else has just added {target}.") from None
        static = "dynamic load balancing" in error.reply
        fix = STATIC_FIX if static else "Check the context's server_options for this backend."
        raise ProviderError(error.message, fix) from None
    if edit.state is not State.DISABLED:
        await _leave_maintenance(api, target, edit.state, checked="check" in options)


async def update(api: RuntimeApi, edit: Update, server: Server) -> None:
    state, weight = edit.state, edit.weight
    if state is not None and state.in_rotation and weight is None and not server.weight:
        weight = edit.pool.weight  # with none it would go on draining
    if weight is not None and weight != server.weight:
        if state is not None and not state.in_rotation and not server.in_maintenance:
            await api.change(_set_state(server.target, state))  # before a weight lets traffic in
        await _set_weight(api, server.target, weight)
    if state is None:
        return
    if server.in_maintenance and state is not State.DISABLED:
        await _leave_maintenance(api, server.target, state, checked=server.has_check)
    else:
        await api.change(_set_state(server.target, state))


async def remove(api: RuntimeApi, servers: Sequence[Server]) -> None:
    """Delete those that can go now, and raise Busy if any must wait."""
    for server in servers:
        if not server.admin & Admin.MAINTENANCE:
            await api.change(_set_state(server.target, State.DISABLED))
        if server.sessions:  # their drain time is over
            await api.change(("shutdown", "sessions", "server", server.target))
    # A request that waits to retry a dead server is in no counter, and deleting the server from
    # under it crashes HAProxy.
    sessions = await api.show("sess")
    if " be=" not in sessions:  # the command's own session is always listed
        raise api.not_haproxy()
    in_use = session_targets(sessions)
    waiting = [s.target for s in servers if s.target in in_use or not await _delete(api, s.target)]
    if waiting:
        raise Busy(f"HAProxy still has connections to {listed(waiting)}, now in maintenance.")


async def set_check(api: RuntimeApi, edit: SetCheck, backend: Backend) -> None:
    own_ports = edit.check.extra.get("ports", {})  # where a check with no one port is put back
    for server in backend.servers.values():
        port = edit.check.port or own_ports.get(server.name, 0)
        if server.has_check and port != server.check_port:
            await api.change(("set", "server", server.target, "check-port", str(port)))


async def _leave_maintenance(api: RuntimeApi, target: str, state: State, *, checked: bool) -> None:
    """HAProxy would call the server up at once. Have it earn that with `rise` fresh checks."""
    if checked:
        await api.change(("enable", "health", target))
        # In this order, since `health down` is forgotten during maintenance.
        down = ("set", "server", target, "health", "down")
        await api.change(_set_state(target, State.DRAINING), down)
    if state.in_rotation or not checked:
        await api.change(_set_state(target, state))


async def _set_weight(api: RuntimeApi, target: str, weight: int) -> None:
    try:
        await api.change(("set", "server", target, "weight", str(weight)))
    except Rejected as error:
        if "static LB algorithm" in error.reply:
            raise ProviderError(error.message, STATIC_FIX) from None
        raise


async def _delete(api: RuntimeApi, target: str) -> bool:
    """Whether the server is gone."""
    try:
        await api.change(("del", "server", target))
    except Rejected as error:
        if "still has connections" in error.reply:
            # Idle ones, left by requests that ended in maintenance. Only entering it closes them.
            await api.change(_set_state(target, State.DRAINING), _set_state(target, State.DISABLED))
            return False
        if "other configuration elements" in error.reply:
            raise ProviderError(
                f"HAProxy cannot delete {target}, because its configuration refers to it "
                "(`track`, `use-server`, `resolvers` or the like). It stays in maintenance, "
                "and takes no traffic.",
                "Remove it from HAProxy's configuration and reload.",
            ) from None
        if not error.reply.startswith("No such server"):
            raise
    return True


def _set_state(target: str, state: State) -> Command:
    return ("set", "server", target, "state", _STATE_WORDS.get(state, "ready"))
