"""Linodes, read as instances."""

from collections import defaultdict
from collections.abc import Awaitable, Iterable
from typing import Any

from lbctl.core.model import Endpoint, Instance, Power
from lbctl.polling import together
from lbctl.providers.http import NotFound, segment
from lbctl.providers.linode import networks, wire
from lbctl.providers.linode.api import Denied, LinodeApi

LINODES = "/linode/instances"
POWER = {"running": Power.RUNNING, "offline": Power.STOPPED, "stopped": Power.STOPPED}


def path(id: int | str) -> str:
    return f"{LINODES}/{segment(id)}"


async def fetch(api: LinodeApi, id: int | str) -> wire.Linode | None:
    try:
        return await api.get(path(id), wire.Linode)
    except NotFound:
        return None


async def read_all(api: LinodeApi) -> list[Instance]:
    calls: list[Awaitable[Any]] = [api.every(LINODES, wire.Linode), _all_vpc_addresses(api)]
    linodes, vpc_addresses = await together(calls)
    if vpc_addresses is None:
        return list(filter(None, await together(_addressed(api, one) for one in linodes)))
    by_linode = defaultdict(list)
    for address in vpc_addresses:
        by_linode[address.linode_id].append(address)
    return [_instance(linode, by_linode[linode.id]) for linode in linodes]


async def read_one(api: LinodeApi, id: int | str) -> Instance | None:
    calls: list[Awaitable[Any]] = [
        api.get(path(id), wire.Linode),
        api.get(f"{path(id)}/ips", wire.Addresses),
    ]
    try:
        linode, addresses = await together(calls)
    except NotFound:
        return None
    return _instance(linode, addresses.ipv4.vpc or ())


async def _all_vpc_addresses(api: LinodeApi) -> list[wire.VpcAddress] | None:
    """None where the token lacks this call's own scope, so that each Linode must be asked."""
    try:
        return await api.every("/vpcs/ips", wire.VpcAddress)
    except Denied:
        return None


async def _addressed(api: LinodeApi, linode: wire.Linode) -> Instance | None:
    try:
        addresses = await api.get(f"{path(linode.id)}/ips", wire.Addresses)
    except NotFound:
        return None
    return _instance(linode, addresses.ipv4.vpc or ())


def _instance(linode: wire.Linode, vpc_addresses: Iterable[wire.VpcAddress]) -> Instance:
    ipv4 = list(filter(None, map(networks.bare_ip, linode.ipv4 or ())))
    # An inactive address belongs to a profile that is not booted, or to a Linode that is off.
    in_vpc = sorted(vpc_addresses, key=lambda address: not address.active)
    found = [
        *((ip, networks.private(linode.region)) for ip in ipv4 if networks.is_private(ip)),
        *((networks.bare_ip(a.address), networks.vpc(a.subnet_id)) for a in in_vpc if a.subnet_id),
        *((ip, networks.PUBLIC) for ip in ipv4 if not networks.is_private(ip)),
        (networks.bare_ip(linode.ipv6), networks.ipv6(linode.region)),
    ]
    return Instance(
        id=str(linode.id),
        name=linode.label,
        power=POWER.get(linode.status or "", Power.UNKNOWN),
        endpoints=tuple(Endpoint(ip, ip, network) for ip, network in dict.fromkeys(found) if ip),
        tags=frozenset(linode.tags or ()),
    )
