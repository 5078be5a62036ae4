"""One context at one moment: what a goal is made from and planned against."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from lbctl.core import text
from lbctl.core.bindings import Binding
from lbctl.core.directory import Directory
from lbctl.core.history import Run
from lbctl.core.model import Balancer, BalancerRef, Endpoint, Member, Pool, PoolRef
from lbctl.core.provider import Edit

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Fleet:
    context: str
    provider: str  # to show, never to decide by
    listed: Sequence[BalancerRef]  # every balancer there is
    balancers: Sequence[Balancer]  # those that were read
    directory: Directory
    review: Callable[[Balancer, Edit], str | None]
    bindings: Sequence[Binding] = ()
    runs: Sequence[Run] = ()  # other runs that have not finished, going or not
    is_default: bool = True  # a command reaches this context without -c
    seen_at: float = 0

    @cached_property
    def pools(self) -> list[Pool]:
        return [pool for balancer in self.balancers for pool in balancer.pools]

    def pool(self, ref: PoolRef) -> Pool | None:
        return self._pools.get(ref.key)

    def balancer(self, pool: Pool) -> Balancer:
        return self._balancers[pool.ref.balancer.id]

    def pools_of(self, ref: BalancerRef) -> Sequence[Pool]:
        return self._balancers[ref.id].pools

    def memberships(self, instance: str) -> list[tuple[Pool, Member]]:
        return self._memberships.get(instance, [])

    def endpoints_at(self, address: str) -> list[Endpoint]:
        """The ways to reach instances that have this address."""
        return self._endpoints.get(address, [])

    def bindings_named(self, name: str) -> list[Binding]:
        return self._bindings_by_name.get(name, [])

    def bindings_in(self, pool: Pool) -> list[Binding]:
        return self._bindings_by_pool.get(pool.ref.key, [])

    def runs_on(self, pool: Pool) -> list[Run]:
        return [run for run in self.runs if pool.ref.key in run.pool_keys]

    def lapsed(self, pool: Pool) -> list[Binding]:
        """Bindings that ended without anyone meaning them to."""
        return [b for b in self.bindings_in(pool) if not b.left and not b.is_current(pool)]

    def argument(self, pool: Pool) -> str:
        """The POOL argument that means this pool: names, or ids where names are shared."""
        balancer = pool.ref.balancer
        namesakes = self._pool_names[balancer.id, pool.ref.name]
        first = balancer.name if self._balancer_names[balancer.name] < 2 else balancer.id
        return f"{first}/{pool.ref.name if namesakes < 2 else pool.ref.id}"

    def command(self, verb: str, *arguments: text.Argument) -> str:
        return text.command(verb, *arguments, [] if self.is_default else ["-c", self.context])

    @cached_property
    def _pools(self) -> dict[str, Pool]:
        return {pool.ref.key: pool for pool in self.pools}

    @cached_property
    def _balancers(self) -> dict[str, Balancer]:
        return {balancer.ref.id: balancer for balancer in self.balancers}

    @cached_property
    def _balancer_names(self) -> Counter[str]:
        return Counter(ref.name for ref in self.listed)

    @cached_property
    def _pool_names(self) -> Counter[tuple[str, str]]:
        return Counter((pool.ref.balancer.id, pool.ref.name) for pool in self.pools)

    @cached_property
    def _endpoints(self) -> dict[str, list[Endpoint]]:
        return _grouped((e for i in self.directory for e in i.endpoints), lambda e: e.address)

    @cached_property
    def _memberships(self) -> dict[str, list[tuple[Pool, Member]]]:
        index = defaultdict(list)
        for pool in self.pools:
            for member in pool.members:
                if member.instance:
                    index[member.instance.id].append((pool, member))
        return index

    @cached_property
    def _bindings_by_name(self) -> dict[str, list[Binding]]:
        return _grouped(self.bindings, lambda binding: binding.name)

    @cached_property
    def _bindings_by_pool(self) -> dict[str, list[Binding]]:
        return _grouped(self.bindings, lambda binding: binding.pool.key)


def _grouped(things: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return groups


Fleets = Mapping[str, Fleet]  # by context
