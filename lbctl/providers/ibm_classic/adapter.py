"""The provider protocol, for IBM Cloud classic."""

from collections.abc import Sequence

from lbctl.core.errors import Busy
from lbctl.core.model import Balancer, BalancerRef, Instance
from lbctl.core.provider import Edit, Route
from lbctl.polling import together
from lbctl.providers.ibm_classic import pools, rules, servers, wire, writes
from lbctl.providers.ibm_classic.api import LBAAS, SoftLayer, Vanished


class IbmClassic:
    read_lag = 5.0

    def __init__(self, api: SoftLayer) -> None:
        self._api = api

    async def balancers(self) -> Sequence[BalancerRef]:
        call = f"{LBAAS}LoadBalancer/getAllObjects"
        rows = await self._api.listing(call, wire.Reference, wire.REFERENCE_MASK)
        return [BalancerRef(self._api.wiring.context, row.uuid, row.name) for row in rows]

    async def read(self, ref: BalancerRef) -> Balancer:
        api, service = self._api, f"{LBAAS}LoadBalancer"
        whole, *health = await together(
            [
                api.ask(f"{service}/getLoadBalancer", ref.id, objectMask=wire.BALANCER_MASK),
                api.ask(f"{service}/getLoadBalancerMemberHealth", ref.id),
            ]
        )
        raw = api.decode(whole, wire.Balancer)
        if raw.l7_pools:
            health.append(await api.ask(f"{LBAAS}L7Pool/getL7PoolMemberHealth", ref.id))
        # With no verdict to give, the API may answer null.
        replies = (reply for reply in health if reply.content.strip() != b"null")
        rows = [row for reply in replies for row in api.rows(reply, wire.PoolHealth)]
        return pools.balancer(ref, raw, rows)

    async def instances(self) -> Sequence[Instance]:
        return await servers.list_all(self._api)

    async def instance(self, id: str) -> Instance | None:
        return await servers.find(self._api, id)

    def review(self, balancer: Balancer, edit: Edit) -> str | None:
        return rules.review(balancer, edit)

    def route(self, edit: Edit) -> Route:
        """Any write makes the whole balancer busy. A call carries one kind of edit to one pool."""
        pool = edit.pool.ref
        lock = f"ibm-classic {pool.balancer.id}"
        return Route(frozenset({lock}), f"{type(edit).__name__} {pool.id}")

    async def write(self, balancer: Balancer, edits: Sequence[Edit]) -> None:
        if call := writes.call_for(balancer, edits):
            name, parameters = call
            try:
                await self._api.change(name, *parameters)
            except Vanished as error:
                # Someone else removed it since the read. A fresh one shows what is left to do.
                raise Busy(error.message, error.fix) from error

    async def aclose(self) -> None:
        await self._api.aclose()
