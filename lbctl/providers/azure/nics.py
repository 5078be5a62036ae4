"""The network of each NIC member, which a load balancer's own document leaves out."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace

from lbctl.core.model import Endpoint
from lbctl.providers.azure import ids, instances
from lbctl.providers.azure.api import Arm, url
from lbctl.providers.azure.backends import Backend, Kind
from lbctl.providers.azure.ids import Via
from lbctl.providers.azure.wire import LoadBalancer, Nic, Page, Resource


class Nics:
    def __init__(self, api: Arm) -> None:
        self._api = api
        self.configurations: dict[str, Endpoint] = {}
        self.listing = asyncio.Lock()  # held while all of the subscription's NICs are listed

    def note_listed(self, nics: Iterable[Resource[Nic]]) -> None:
        for nic in filter(self._is_on_an_instance, nics):
            self._note(nic)

    async def learn(self, source: LoadBalancer, pools: Iterable[Backend]) -> None:
        """Look up the members that have not been seen before."""
        by_nic = (pool for pool in pools if pool.kind in (Kind.NIC, Kind.SCALE_SET))
        keys = {key for pool in by_nic for key in pool.entries}
        if not keys <= self.configurations.keys():
            async with self.listing:
                pass  # one that is under way will name most of them
        if not keys <= self.configurations.keys():
            path = url(f"{source.id}/networkInterfaces")
            for nic in await self._api.pages(path, Page[Resource[Nic]]):
                self._note(nic)

    def _note(self, nic: Resource[Nic]) -> None:
        for endpoint in instances.endpoints(nic, Via.NIC, self._api.providers):
            # An instance supplies its own address, fresher than one remembered here.
            known = replace(endpoint, address="") if self._is_on_an_instance(nic) else endpoint
            self.configurations[endpoint.key] = known

    def _is_on_an_instance(self, nic: Resource[Nic]) -> bool:
        if (vm := nic.properties.virtual_machine) is None:
            return False
        return ids.subscription_of(vm.id) == self._api.subscription and not ids.scale_set_of(vm.id)
