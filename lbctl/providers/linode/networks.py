"""The three kinds of address that a node can have, and which of them a NodeBalancer takes."""

from collections.abc import Iterable, Mapping
from ipaddress import ip_address, ip_network

from msgspec import Struct

from lbctl.core.errors import Refused
from lbctl.core.model import Endpoint
from lbctl.core.text import canonical_ip
from lbctl.providers.linode import wire

PRIVATE_RANGE = ip_network("192.168.128.0/17")
PUBLIC = "public IPv4"


def private(region: str) -> str:
    return f"private ({region})"  # every region has the same range


def ipv6(region: str) -> str:
    return f"IPv6 ({region})"


def vpc(subnet: int) -> str:
    return f"VPC subnet {subnet}"  # addresses repeat across VPCs


def is_private(address: str) -> bool:
    return ip_address(address) in PRIVATE_RANGE


def bare_ip(text: str | None) -> str | None:
    """An address without the prefix length that Linode puts after some."""
    return canonical_ip((text or "").partition("/")[0])


def kinds(balancer: wire.NodeBalancer, nodes: Iterable[wire.Node]) -> set[str]:
    """The kinds of address that a NodeBalancer takes: one, from its first node on."""
    if balancer.backend_connectivity in ("legacy", "ipv6", "vpc"):
        return {balancer.backend_connectivity}
    possible = {"vpc", "ipv6"} if balancer.type == "premium" else {"vpc", "ipv6", "legacy"}
    return set(map(kind, nodes)) or possible


def kind(node: wire.Node) -> str:
    return "vpc" if node.vpc_config_id else "ipv6" if node.address.startswith("[") else "legacy"


class Reach(Struct, frozen=True):
    """The networks of one NodeBalancer."""

    region: str
    kinds: set[str]
    subnets: Mapping[int, int]  # by a node's vpc_config_id

    @property
    def networks(self) -> tuple[str, ...]:
        by_kind = {
            "vpc": [vpc(subnet) for subnet in self.subnets.values()],
            "legacy": [private(self.region)],
            "ipv6": [ipv6(self.region)],
        }
        return tuple(name for kind in by_kind if kind in self.kinds for name in by_kind[kind])

    def network_of(self, node: wire.Node) -> str:
        if node.vpc_config_id:
            subnet = self.subnets.get(node.vpc_config_id)
            return vpc(subnet) if subnet else ""
        return ipv6(self.region) if kind(node) == "ipv6" else private(self.region)

    def subnet_for(self, endpoint: Endpoint) -> int | None:
        """The subnet that a new node must name, if any. Refuses an address out of reach."""
        fitting = [network for network in self.networks if self._fits(endpoint, network)]
        if not fitting:
            raise Refused(
                f"This NodeBalancer cannot reach {endpoint.address}: it takes only addresses on "
                f"{' or '.join(self.networks)}.",
                f"Name a Linode that has such an address. Private ones are in {PRIVATE_RANGE}.",
            )
        subnets = [subnet for subnet in self.subnets.values() if vpc(subnet) in fitting]
        if len(subnets) > 1:
            raise Refused(
                f"{endpoint.address} could be on {' or '.join(map(vpc, subnets))}.",
                "Name the Linode instead of its address.",
            )
        return subnets[0] if subnets else None

    def _fits(self, endpoint: Endpoint, network: str) -> bool:
        if endpoint.network:
            return endpoint.network == network
        if network == private(self.region):
            return is_private(endpoint.address)
        return (":" in endpoint.address) == (network == ipv6(self.region))
