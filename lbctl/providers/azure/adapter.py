"""Azure as a provider."""

from collections.abc import Collection, Sequence

from lbctl.core.errors import ProviderError, Refused
from lbctl.core.model import Balancer, BalancerRef, Instance
from lbctl.core.provider import Edit, Route, SetCheck
from lbctl.polling import together
from lbctl.providers.azure import health, ids, instances, writes
from lbctl.providers.azure.api import Arm, url
from lbctl.providers.azure.backends import Backend, backends
from lbctl.providers.azure.ids import Via
from lbctl.providers.azure.nics import Nics
from lbctl.providers.azure.rules import endpoint_of, require_health, review_member, review_probe
from lbctl.providers.azure.translate import Reading
from lbctl.providers.azure.wire import LoadBalancer, Named, Page
from lbctl.providers.crowd import Crowd


class Azure:
    read_lag = 5.0

    def __init__(self, api: Arm) -> None:
        self._api = api
        self._listing = url(f"{api.providers}/Microsoft.Network/loadBalancers")
        self._sources = Crowd(self._source, self._listed_sources)
        self._nics = Nics(api)

    async def balancers(self) -> list[BalancerRef]:
        found = await self._api.pages(self._listing, Page[Named])
        return [BalancerRef(self._api.wiring.context, lb.key, lb.name) for lb in found]

    async def read(self, ref: BalancerRef) -> Balancer:
        source = await self._sources.read(ref.id)
        pools = backends(source)
        probed = (pool for pool in pools.values() if pool.entries and pool.reports_health)
        rules = {rule.key: rule for pool in probed for _, rule in pool.probes}
        reports: dict[str, health.Report] = {}

        async def ask(rule: Named) -> None:
            reports[rule.key] = await health.report(self._api, rule)

        await together([self._nics.learn(source, pools.values()), *map(ask, rules.values())])
        return Reading(ref, source, pools, reports, self._nics.configurations).balancer()

    async def instances(self) -> list[Instance]:
        async with self._nics.listing:
            found, nics = await instances.read_all(self._api)
            self._nics.note_listed(nics)
        return found

    async def instance(self, id: str) -> Instance | None:
        return await instances.read_one(self._api, id)

    def review(self, balancer: Balancer, edit: Edit) -> str | None:
        backend = balancer.native[edit.pool.ref.id]
        if isinstance(edit, SetCheck):
            return review_probe(backend, edit)
        require_health(edit)
        return review_member(backend, edit)

    def route(self, edit: Edit) -> Route:
        # A load balancer shares one etag with its pools and probes, and a joining NIC changes it.
        balancer = edit.pool.ref.balancer.id
        if isinstance(edit, SetCheck):
            return Route(frozenset({balancer}), "probes")
        endpoint = endpoint_of(edit)
        if ids.via(endpoint) is Via.IP:
            return Route(frozenset({balancer}), edit.pool.ref.id)
        # NICs of one availability set cannot change at once, and a set lies within one network.
        nic, vnet = ids.nic_of(endpoint.key), ids.vnet_in(endpoint.network)
        network = ids.vnet_id(vnet, balancer).lower() if vnet else nic
        return Route(frozenset({balancer, nic, network}), nic)

    async def write(self, balancer: Balancer, edits: Sequence[Edit]) -> None:
        pools: dict[str, Backend] = balancer.native
        if checks := [edit for edit in edits if isinstance(edit, SetCheck)]:
            await writes.write_probes(self._api, balancer.ref.id, checks)
            return
        changes = [edit for edit in edits if not isinstance(edit, SetCheck)]
        try:
            for edit in changes:
                review_member(pools[edit.pool.ref.id], edit)
        except Refused as refusal:  # the pool has changed kind since the plan was made
            raise ProviderError(refusal.message, refusal.fix) from refusal
        if ids.via(endpoint_of(changes[0])) is Via.NIC:
            await writes.write_nic(self._api, pools, changes)
        else:
            await writes.write_pool(self._api, pools[changes[0].pool.ref.id], changes)

    async def aclose(self) -> None:
        await self._api.aclose()

    async def _source(self, id: str) -> LoadBalancer:
        return await self._api.get(url(id), LoadBalancer)

    async def _listed_sources(self, _: Collection[str]) -> dict[str, LoadBalancer]:
        return {lb.key: lb for lb in await self._api.pages(self._listing, Page[LoadBalancer])}
