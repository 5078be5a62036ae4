"""Virtual guests and bare metal servers, as instances."""

from lbctl.core.model import Endpoint, Instance, Power
from lbctl.core.text import canonical_ip
from lbctl.polling import together
from lbctl.providers.http import NotFound, segment
from lbctl.providers.ibm_classic import wire
from lbctl.providers.ibm_classic.api import SoftLayer

HARDWARE = "hardware-"  # guests and bare metal are numbered separately
_POWER = {"RUNNING": Power.RUNNING, "HALTED": Power.STOPPED, "PAUSED": Power.STOPPED}


async def read_all(api: SoftLayer) -> list[Instance]:
    account = "SoftLayer_Account"
    guests, hardware = await together(
        [
            api.listing(
                f"{account}/getVirtualGuests", wire.Server, wire.GUEST_MASK, "virtualGuests"
            ),
            api.listing(f"{account}/getHardware", wire.Server, wire.HARDWARE_MASK, "hardware"),
        ]
    )
    return [*map(_guest, guests), *map(_hardware, hardware)]


async def read_one(api: SoftLayer, id: str) -> Instance | None:
    service, mask, translate = (
        ("SoftLayer_Hardware_Server", wire.HARDWARE_MASK, _hardware)
        if id.startswith(HARDWARE)
        else ("SoftLayer_Virtual_Guest", wire.GUEST_MASK, _guest)
    )
    number = segment(id.removeprefix(HARDWARE))
    try:
        response = await api.ask(f"{service}/{number}/getObject", objectMask=mask)
    except NotFound:
        # IBM also answers this to a call that it does not allow, so only the listing is proof.
        return next((server for server in await read_all(api) if server.id == id), None)
    return translate(api.decode(response, wire.Server))


def _guest(server: wire.Server) -> Instance:
    power = _POWER.get((server.power_state and server.power_state.key_name) or "", Power.UNKNOWN)
    if power is Power.RUNNING and (server.active_transaction or not server.provision_date):
        power = Power.UNKNOWN  # being built, reloaded or cancelled
    return _instance(str(server.id), server, power)


def _hardware(server: wire.Server) -> Instance:
    # The listing has no power state for bare metal, so only the health check shows one that is off.
    power = Power.RUNNING if server.provision_date else Power.UNKNOWN
    return _instance(f"{HARDWARE}{server.id}", server, power)


def _instance(id: str, server: wire.Server, power: Power) -> Instance:
    addresses = {"private": server.primary_backend_ip_address, "public": server.primary_ip_address}
    endpoints = tuple(
        Endpoint(address, address, network)
        for network, text in addresses.items()
        if (address := canonical_ip(text or ""))
    )
    tags = frozenset(r.tag.name for r in server.tag_references or () if r.tag and r.tag.name)
    return Instance(id, server.hostname or id, power, endpoints, tags)
