"""HAProxy's backends and servers, as pools, members and instances."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import mode

from lbctl.core.model import (
    BalancerRef,
    Can,
    Check,
    Endpoint,
    Finding,
    Health,
    Instance,
    Member,
    Phase,
    Pool,
    PoolRef,
    Power,
    Severity,
    State,
    Verdict,
)
from lbctl.core.text import canonical_ip, listed
from lbctl.providers.haproxy.options import ServerOptions, remember
from lbctl.providers.haproxy.wire import Backend, Server, Snapshot, shared

CHECK = "default"
DRAIN_TIME = 30
DEFAULT_FALL = 3
# Clients with a cookie keep coming to a draining server; only maintenance moves them.
LEAVE = (
    Phase(State.DRAINING, 0.5, watched=True),
    Phase(State.DISABLED, 0.5, watched=True),
    Phase(None),
)

_CAN = frozenset({Can.DRAIN, Can.COUNT, Can.WEIGH, Can.PORT, Can.NAME, Can.EDIT_CHECK})
_PASSED = ("L4OK", "L6OK", "L7OK")
_NO_RESULT = ("", "INI", "UNK")


def pool(
    balancer: BalancerRef, backend: Backend, snapshot: Snapshot, options: ServerOptions
) -> Pool:
    ref = PoolRef(balancer, backend.name, backend.name)
    servers = backend.servers.values()
    checked = options.checks(backend)
    return Pool(
        ref=ref,
        members=tuple(_member(server, snapshot) for server in servers),
        checks=(_check(backend, options.interval(backend)),) if checked else (),
        can=_CAN | {Can.HOLD} if checked else _CAN,
        leave=LEAVE,
        drain_time=DRAIN_TIME,
        port=shared(server.port for server in servers),
        weight=mode([server.weight for server in servers if server.weight] or [1]),
        self_gating=checked,
        findings=(_runtime_only(ref), *(_partly_checked(ref, servers) if checked else ())),
    )


def instances(snapshot: Snapshot) -> list[Instance]:
    """One for each server name, in however many backends."""
    endpoints: dict[str, dict[Endpoint, None]] = defaultdict(dict)
    for backend in snapshot.backends.values():
        for server in backend.servers.values():
            endpoints[server.name][endpoint(server)] = None
    return [Instance(name, name, Power.UNKNOWN, tuple(found)) for name, found in endpoints.items()]


def endpoint(server: Server) -> Endpoint:
    return Endpoint(server.name, canonical_ip(server.address) or "")


def state(server: Server) -> State:
    if server.in_maintenance:
        return State.DISABLED
    if server.draining or not server.weight:
        return State.DRAINING
    return State.BACKUP if server.backup else State.ACTIVE


def _member(server: Server, snapshot: Snapshot) -> Member:
    return Member(
        id=server.name,
        endpoint=endpoint(server),
        port=server.port or None,
        state=state(server),
        weight=server.weight,
        connections=server.sessions + server.queued,
        verdicts={CHECK: _verdict(server, snapshot)},
        checked=server.checked,
        extra=remember(server),
    )


def _verdict(server: Server, snapshot: Snapshot) -> Verdict:
    if not server.checked:
        return Verdict(Health.UNKNOWN, "no health check on this server", final=True)
    if server.in_maintenance or server.status.startswith("MAINT"):
        return Verdict(Health.UNKNOWN, "not checked while in maintenance")
    if tracked := snapshot.server(server.tracked):
        verdict = _verdict(tracked, snapshot)
        return Verdict(verdict.health, f"tracks {tracked.target}: {verdict.reason}", verdict.final)
    if not server.check_enabled:
        return Verdict(Health.UNKNOWN, f"its check is off; send `enable health {server.target}`")
    return _checked(server)


def _checked(server: Server) -> Verdict:
    result = server.check_status.removeprefix("* ")  # the star marks a check under way
    reason = server.check_desc + (f" ({server.check_code})" if server.check_code else "")
    down = server.status.startswith("DOWN")
    if server.status == "DOWN (agent)":
        return Verdict(Health.UNHEALTHY, "its agent reports it down")
    if result in _NO_RESULT:
        return Verdict(Health.UNKNOWN, "not checked yet")
    if server.status.startswith("NOLB"):
        return Verdict(Health.UNHEALTHY, f"it asks for no new traffic: {reason}")
    if result not in _PASSED:
        if down:
            return Verdict(Health.UNHEALTHY, reason)
        return Verdict(Health.UNKNOWN, f"still up, but its last check failed: {reason}")
    # A check that passes fills the count. Leaving maintenance gives "up" without that, and keeps
    # the old result.
    if down or server.check_health < server.rise + server.fall - 1:
        return Verdict(Health.UNKNOWN, f"waiting for {server.rise} passed checks in a row")
    return Verdict(Health.HEALTHY, reason)


def _check(backend: Backend, interval: float) -> Check:
    checked = [server for server in backend.servers.values() if server.has_check]
    falls = [server.fall for server in checked if server.fall]
    return Check(
        id=backend.name,
        name=CHECK,
        port=shared(server.check_port for server in checked),
        retries=shared(falls),
        window=interval * (max(falls, default=DEFAULT_FALL) + 1),
        extra={"ports": {server.name: server.check_port for server in checked}},
    )


def _runtime_only(ref: PoolRef) -> Finding:
    return Finding(
        "runtime-only",
        Severity.NOTICE,
        str(ref),
        "Changes live in HAProxy's memory. A reload brings back the servers in its file.",
        "To make a change last, make it in HAProxy's configuration file too.",
    )


def _partly_checked(ref: PoolRef, servers: Iterable[Server]) -> list[Finding]:
    names = [server.name for server in servers if not server.checked]
    message = (
        f"HAProxy does not check {listed(names)}, and sends traffic there even when it fails. "
        "lbctl counts only checked servers as healthy."
    )
    fix = "Add `check` to each server line in HAProxy's configuration, and reload."
    return [Finding("no-health-check", Severity.NOTICE, str(ref), message, fix)] if names else []
