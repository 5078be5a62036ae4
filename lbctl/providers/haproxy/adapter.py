"""One HAProxy process, as a provider with one balancer."""

import csv
from collections.abc import Sequence

from lbctl.core.errors import ProviderError, Refused
from lbctl.core.model import Balancer, BalancerRef, Instance
from lbctl.core.provider import Add, Edit, Remove, Route, SetCheck, Update
from lbctl.providers.haproxy import rules, translate, writes
from lbctl.providers.haproxy.api import ADMIN_FIX, RuntimeApi
from lbctl.providers.haproxy.options import ServerOptions
from lbctl.providers.haproxy.wire import Process, Server, Snapshot, parse_process
from lbctl.providers.settings import Wiring

_BACKENDS_AND_SERVERS = ("-1", "6", "-1")


class Haproxy:
    read_lag = 0.0

    def __init__(self, api: RuntimeApi, options: ServerOptions, wiring: Wiring) -> None:
        self._api = api
        self._options = options
        self._ref = BalancerRef(wiring.context, wiring.context, wiring.context)
        self._process: Process | None = None
        self._level = ""

    async def balancers(self) -> Sequence[BalancerRef]:
        await self._greet()
        return [self._ref]

    async def read(self, ref: BalancerRef) -> Balancer:
        snapshot = await self._snapshot()
        backends = snapshot.backends.values()
        pools = (translate.pool(ref, backend, snapshot, self._options) for backend in backends)
        return Balancer(ref=ref, pools=tuple(pools), native=snapshot)

    async def instances(self) -> Sequence[Instance]:
        return translate.instances(await self._snapshot())

    async def instance(self, id: str) -> Instance | None:
        return next((instance for instance in await self.instances() if instance.id == id), None)

    def review(self, balancer: Balancer, edit: Edit) -> str | None:
        if self._level != "admin":
            raise Refused(
                f"The socket {self._api.endpoint} has level {self._level}, which can only look.",
                ADMIN_FIX,
            )
        snapshot: Snapshot = balancer.native
        match edit:
            case Add():
                return rules.review_add(edit, snapshot, self._options)
            case Update() if server := _server(edit, snapshot):
                return rules.review_update(edit, server, snapshot)
            case Remove() if server := _server(edit, snapshot):
                return rules.review_remove(edit, server, snapshot)
            case SetCheck():
                rules.review_check(edit, snapshot.backends[edit.pool.ref.id])
        return None

    def route(self, edit: Edit) -> Route:
        # The second name is for a process that two contexts reach by different sockets.
        names = [str(self._api.address)]
        if self._process:
            names.append(f"{self._process.node} {self._process.pid}")
        backend = edit.pool.ref.id
        locks = frozenset(f"haproxy {name} {backend}" for name in names)
        return Route(locks, batch=f"{backend} {type(edit).__name__}")

    async def write(self, balancer: Balancer, edits: Sequence[Edit]) -> None:
        snapshot: Snapshot = balancer.native
        leaving = []
        for edit in edits:
            match edit:
                case Add():
                    await writes.add(self._api, edit, self._options.for_new(edit, snapshot))
                case Update() if server := _server(edit, snapshot):
                    await writes.update(self._api, edit, server)
                case Remove() if server := _server(edit, snapshot):
                    leaving.append(server)
                case SetCheck():
                    await writes.set_check(self._api, edit, snapshot.backends[edit.pool.ref.id])
        if leaving:
            await writes.remove(self._api, leaving)

    async def aclose(self) -> None:
        """No connection outlives its command."""

    async def _greet(self) -> None:
        if not self._level:
            await self._require_same_process()
            self._level = await self._api.show("cli", "level")

    async def _snapshot(self) -> Snapshot:
        await self._greet()
        # In this order, a count of connections is never older than the state beside it.
        states = await self._api.show("servers", "state")
        stats = await self._api.show("stat", *_BACKENDS_AND_SERVERS)
        await self._require_same_process()
        try:
            return Snapshot(states, stats)
        except (ValueError, KeyError, csv.Error):
            raise self._api.not_haproxy() from None

    async def _require_same_process(self) -> None:
        """A reload undoes what a command has done, and hides the connections that it waits for."""
        earlier = self._process
        try:
            process = parse_process(await self._api.show("info"))
        except ValueError:
            raise self._api.not_haproxy() from None
        # In a container, a restarted HAProxy gets the same pid again.
        if earlier and (process.pid != earlier.pid or process.uptime < earlier.uptime):
            raise ProviderError(
                "HAProxy was reloaded or restarted during this command, so its servers are those "
                "of its configuration file again.",
                "Stop no server yet. Look at `lbctl list`, then run the command again.",
            )
        self._process = process


def _server(edit: Update | Remove, snapshot: Snapshot) -> Server | None:
    return snapshot.server(f"{edit.pool.ref.id}/{edit.member.id}")
