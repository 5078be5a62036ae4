"""What HAProxy cannot do at run time, told before anything is written."""

import re

from lbctl.core.errors import BadInput, Refused
from lbctl.core.model import CHECK_FIELDS, State
from lbctl.core.provider import Add, Remove, SetCheck, Update
from lbctl.core.text import command, format_address, listed
from lbctl.providers.haproxy import translate
from lbctl.providers.haproxy.options import ServerOptions
from lbctl.providers.haproxy.wire import Admin, Backend, Server, Snapshot
from lbctl.providers.ranges import require_check_numbers, require_weight

WEIGHTS = (0, 256)
LONGEST_NAME = 255
STATIC_FIX = (
    "Use `balance roundrobin`, `leastconn`, `first` or `random`, or `hash-type consistent`; "
    "or make this change in HAProxy's configuration and reload."
)

_NAME = re.compile(rf"[A-Za-z0-9._:-]{{1,{LONGEST_NAME}}}")
_DYNAMIC = ("roundrobin", "leastconn", "first", "random")
_FILE_FIX = "Change it in HAProxy's configuration and reload."
_FIXED = {
    "protocol": "`option httpchk` and its like",
    "path": "`option httpchk` or `http-check send`",
    "interval": "each server's `inter`",
    "timeout": "`timeout check`",
    "retries": "each server's `fall`",
}


def review_add(edit: Add, snapshot: Snapshot, options: ServerOptions) -> str:
    backend = snapshot.backends[edit.pool.ref.id]
    _check_identity(edit, backend)
    require_weight("HAProxy", edit.weight, WEIGHTS)
    caveat = _needs_dynamic(backend, "takes no new servers")
    words = options.for_new(edit, snapshot)
    peers = backend.servers.values()
    ssl = edit.extra.get("ssl", any(peer.ssl > 0 for peer in peers))
    if ssl and not {"ssl", "no-ssl"} & set(words):
        raise Refused(
            f"{edit.pool.ref} reaches its servers by TLS, but {edit.endpoint.key} would get none: "
            "HAProxy gives an added server nothing from `default-server`.",
            f'Add to the context: server_options = {{ "{backend.name}" = "ssl ca-file PATH" }}, '
            'or "no-ssl" if it needs none.',
        )
    given = f"the server options `{' '.join(words)}`" if words else "no server options"
    remarks = [f"It gets {given}.", caveat]
    if any(peer.cookie for peer in peers) and "cookie" not in words:
        remarks.append("Unlike its peers it has no cookie, so clients will not stick to it.")
    return " ".join(filter(None, remarks))


def review_update(edit: Update, server: Server, snapshot: Snapshot) -> str | None:
    if edit.state is not None:
        _check_state(edit, edit.state, server, snapshot)
    if edit.weight is None or edit.weight == server.weight:
        return None
    require_weight("HAProxy", edit.weight, WEIGHTS)
    return _needs_dynamic(snapshot.backends[server.backend], "cannot change weights")


def review_remove(edit: Remove, server: Server, snapshot: Snapshot) -> str | None:
    if trackers := snapshot.trackers.get(server.target):
        raise Refused(
            f"HAProxy cannot delete {server.target}, which is tracked by "
            f"{listed(tracker.target for tracker in trackers)}.",
            f"Take it out of rotation instead: {command('drain', str(edit.pool.ref), server.name)}",
        )
    algorithm = snapshot.backends[server.backend].algorithm
    if algorithm == "static-rr" or not (edit.member.endpoint.address and server.port):
        return "Only a reload of HAProxy can put this server back."
    if algorithm not in _DYNAMIC:
        return "Putting this server back needs `hash-type consistent`."
    return None


def review_check(edit: SetCheck, backend: Backend) -> None:
    for field in CHECK_FIELDS:
        if field in _FIXED and edit.check.fields[field] != edit.before.fields[field]:
            raise Refused(
                f"HAProxy cannot change a check's {field} at run time: it is set by "
                f"{_FIXED[field]}.",
                _FILE_FIX,
            )
    require_check_numbers("HAProxy", edit.check, {"port": (1, 65535)}, may_be_unset=True)
    if not any(server.has_check for server in backend.servers.values()):
        raise Refused(f"No server of {edit.pool.ref} has a check of its own.", _FILE_FIX)


def _check_identity(edit: Add, backend: Backend) -> None:
    name, address = edit.endpoint.key, edit.endpoint.address
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"{name!r} cannot be an HAProxy server's name.",
            f"Use up to {LONGEST_NAME} letters, digits and . _ : -",
        )
    if not address or not edit.port:
        raise BadInput(
            f"lbctl cannot tell which {'port' if address else 'address'} {name} has in "
            f"{edit.pool.ref}.",
            f"Give it as {name}=IP:PORT.",
        )
    for peer in backend.servers.values():
        same_place = (translate.endpoint(peer).address, peer.port) == (address, edit.port)
        if same_place and peer.name != name and not peer.in_maintenance and not edit.extra:
            raise Refused(
                f"{format_address(address, edit.port)} is already in {edit.pool.ref}, "
                f"as {peer.name}.",
                f"Give another address, or call it {peer.name}.",
            )


def _check_state(edit: Update, state: State, server: Server, snapshot: Snapshot) -> None:
    present = translate.state(server)
    if state is not present and state.in_rotation and present.in_rotation:
        raise Refused(
            f"HAProxy cannot change at run time whether {server.target} is a backup.", _FILE_FIX
        )
    if state.rank > present.rank:
        _check_not_held(state, server)
    # Its trackers would leave with it, unseen by the floor of their own pools.
    trackers = snapshot.trackers.get(server.target, ())
    serving = [tracker for tracker in trackers if translate.state(tracker).in_rotation]
    if state.rank < present.rank and serving:
        pool = f"{edit.pool.ref.balancer.name}/{serving[0].backend}"
        raise Refused(
            f"{server.target} is tracked by {listed(tracker.target for tracker in serving)}, "
            "which would leave rotation with it.",
            f"Drain that first: {command('drain', pool, serving[0].name)}",
        )


def _check_not_held(state: State, server: Server) -> None:
    if server.admin & Admin.UNRESOLVED:
        raise Refused(
            f"HAProxy keeps {server.target} in maintenance because its host name does not resolve.",
            "Mend the DNS record, or the name in HAProxy's configuration.",
        )
    inherited_drain = server.admin & Admin.TRACKED_DRAIN and state.in_rotation
    if server.admin & Admin.TRACKED_MAINTENANCE or inherited_drain:
        raise Refused(
            f"{server.target} tracks {server.tracked}, which is out of rotation.",
            f"Undrain {server.tracked} first.",
        )


def _needs_dynamic(backend: Backend, otherwise: str) -> str | None:
    if backend.algorithm == "static-rr":
        raise Refused(
            f"The backend {backend.name} uses `balance static-rr`, which {otherwise} at run time.",
            STATIC_FIX,
        )
    if backend.algorithm in _DYNAMIC:
        return None
    # HAProxy does not tell the hash type.
    return f"Without `hash-type consistent`, `balance {backend.algorithm}` {otherwise}."
