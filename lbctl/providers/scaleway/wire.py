"""The parts of Scaleway's replies that lbctl reads."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Page(Struct, Generic[T], kw_only=True):
    """Each listing calls its rows by another name."""

    rows: list[T]
    total_count: int | None = None  # the Instance API sends it as a header


class Node(Struct):
    status: str
    ip_address: str | None = None


class BalancerIp(Struct):
    ip_address: str


class Lb(Struct):
    id: str
    name: str
    status: str
    tags: list[str] | None = None
    ip: list[BalancerIp] | None = None
    instances: list[Node] | None = None
    private_network_count: int | None = None


class Backend(Struct):
    id: str
    name: str
    forward_port: int
    pool: list[str] | None
    health_check: dict[str, Any] | None = None  # kept whole, since a change sends it all back


class HttpConfig(Struct):
    uri: str | None = None


class HealthCheck(Struct):
    port: int | None = None
    check_delay: float | None = None  # milliseconds
    check_timeout: float | None = None
    check_max_retries: int | None = None
    transient_check_delay: str | None = None  # such as "0.500s"
    http_config: HttpConfig | None = None
    https_config: HttpConfig | None = None


class Stat(Struct, frozen=True):
    backend_id: str
    ip: str
    server_state: str | None = None
    last_health_check_status: str | None = None


class Named(Struct):
    id: str
    name: str | None = None


class Source(Struct):
    subnet_id: str | None = None


class Lease(Struct):
    """An address in IPAM."""

    id: str
    address: str  # with its prefix length
    resource: Named | None = None  # a NIC or a balancer
    source: Source | None = None


class PublicIp(Struct):
    address: str
    id: str = ""
    dynamic: bool | None = None


class Nic(Struct):
    id: str
    private_network_id: str
    state: str | None = None
    ipam_ip_ids: list[str] | None = None


class Server(Struct):
    id: str
    name: str
    state: str
    zone: str
    tags: list[str] | None = None
    private_ip: str | None = None
    public_ip: PublicIp | None = None
    public_ips: list[PublicIp] | None = None
    ipv6: PublicIp | None = None
    private_nics: list[Nic] | None = None

    @property
    def public(self) -> list[PublicIp]:
        """Current servers list all their public addresses; old ones have a field for each."""
        given = (self.public_ip, *(self.public_ips or ()), self.ipv6)
        return list({ip.address: ip for ip in given if ip}.values())


class ServerReply(Struct, Generic[T]):
    server: T


class LbPage(Page[Lb], rename={"rows": "lbs"}):
    rows: list[Lb]


class BackendPage(Page[Backend], rename={"rows": "backends"}):
    rows: list[Backend]


class StatPage(Page[Stat], rename={"rows": "backend_servers_stats"}):
    rows: list[Stat]


class LeasePage(Page[Lease], rename={"rows": "ips"}):
    rows: list[Lease]


class ServerPage(Page[Server], rename={"rows": "servers"}):
    rows: list[Server]
