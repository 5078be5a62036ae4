"""A load balancer and its backends, in the core's terms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from lbctl.core.model import Balancer, BalancerRef, Can, Member, Phase, Pool, PoolRef
from lbctl.core.text import canonical_ip
from lbctl.providers.scaleway import checks, networks, wire

DRAIN_TIME = 30.0
KUBERNETES_TAGS = frozenset({"kapsule", "managed-by-scaleway-cloud-controller-manager"})

Stats = Mapping[str, list[wire.Stat]]  # by canonical address


class Native(Struct, frozen=True):
    status: str
    backends: Mapping[str, wire.Backend]


def balancer(
    ref: BalancerRef,
    lb: wire.Lb,
    backends: Sequence[wire.Backend],
    stats: Sequence[wire.Stat],
    seats: Sequence[networks.Seat],
) -> Balancer:
    by_id = {backend.id: backend for backend in backends}
    rows: dict[str, dict[str, list[wire.Stat]]] = defaultdict(lambda: defaultdict(list))
    for row in stats:
        rows[row.backend_id][canonical_ip(row.ip) or row.ip].append(row)
    own = [ip.ip_address for ip in lb.ip or ()]
    own += [node.ip_address or "" for node in lb.instances or ()]
    own += [seat.endpoint.address for seat in seats]
    return Balancer(
        ref=ref,
        pools=tuple(_pool(ref, lb, backend, rows[id], seats) for id, backend in by_id.items()),
        busy=busy(lb),
        own_addresses=frozenset(filter(None, map(canonical_ip, own))),
        native=Native(lb.status, by_id),
    )


def busy(lb: wire.Lb) -> str | None:
    """After a change the balancer itself stays ready, and only its nodes are pending."""
    statuses = (lb.status, *(node.status for node in lb.instances or ()))
    return next((status for status in statuses if status != "ready"), None)


def _pool(
    ref: BalancerRef,
    lb: wire.Lb,
    backend: wire.Backend,
    stats: Stats,
    seats: Sequence[networks.Seat],
) -> Pool:
    members: dict[str, Member] = {}
    for entry in backend.pool or ():
        endpoint = networks.as_seen_from(seats, entry)
        rows = stats.get(endpoint.key)
        members[endpoint.key] = Member(
            id=endpoint.key,
            endpoint=endpoint,
            port=backend.forward_port,
            verdicts={"default": checks.verdict(rows)} if rows else {},
        )
    check = backend.health_check
    private = dict.fromkeys(seat.endpoint.network for seat in seats if seat.endpoint.network)
    return Pool(
        ref=PoolRef(ref, backend.id, backend.name),
        members=tuple(members.values()),
        checks=(checks.from_wire(backend.id, check),) if check else (),
        can=frozenset({Can.ADDRESS, Can.EDIT_CHECK, Can.CLONE}),
        leave=(Phase(None, 1),),
        drain_time=DRAIN_TIME,
        networks=(*private, networks.LEGACY, networks.PUBLIC, networks.PUBLIC_V6),
        port=backend.forward_port,
        owner="Kubernetes" if KUBERNETES_TAGS.intersection(lb.tags or ()) else None,
    )
