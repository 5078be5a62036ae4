"""Which controller manages a target group. The group itself does not say."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct

from lbctl.polling import together
from lbctl.providers.aws import wire
from lbctl.providers.aws.api import Account, Denied, NoSuchGroup
from lbctl.providers.aws.batching import Once, chunks
from lbctl.providers.crowd import Crowd
from lbctl.providers.http import NotFound

_CLUSTER_TAGS = ("elbv2.k8s.aws/cluster", "eks:eks-cluster-name")
_SERVICE_TAG = "kubernetes.io/service-name"

Claims = dict[str, str]  # each owner, by its group's ARN
Arns = tuple[str, ...]


class Ownership(Struct, frozen=True):
    owner: str | None
    unasked: tuple[str, ...]  # the controllers that these credentials may not look up


class Owners:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._scans = Once(self._scan)
        self._tags = Crowd(self._tagged, self._all_tagged)
        self._known: dict[str, Ownership] = {}

    async def of(self, arns: Sequence[str]) -> Mapping[str, Ownership]:
        if new := tuple(arn for arn in arns if arn not in self._known):
            tagged = await _if_allowed(self._tags.read, new)
            surveys = await self._scans() | {"Kubernetes": tagged}
            unasked = tuple(name for name, claims in surveys.items() if claims is None)
            for arn in new:
                owners = (claims[arn] for claims in surveys.values() if claims and arn in claims)
                self._known[arn] = Ownership(next(owners, None), unasked)
        return self._known

    async def _scan(self) -> dict[str, Claims | None]:
        scans = {"Auto Scaling": self._scaling_groups, "ECS": self._ecs}
        return dict(zip(scans, await together(map(_if_allowed, scans.values())), strict=True))

    async def _scaling_groups(self) -> Claims:
        pages = await self._account.autoscaling.pages(
            "DescribeAutoScalingGroups", wire.ScalingGroups, MaxRecords=100
        )
        return {
            arn: f"the Auto Scaling group {group.name}"
            for page in pages
            for group in page.items
            for arn in (*group.target_groups, *(s.identifier for s in group.traffic_sources))
        }

    async def _ecs(self) -> Claims:
        pages = await self._account.ecs.pages("ListClusters", wire.Clusters)
        clusters = await together(self._services(arn) for page in pages for arn in page.items)
        return {
            arn: f"the ECS service {service.service_name}"
            for services in clusters
            for service in services
            for use in service.load_balancers
            for arn in (use.target_group_arn, use.advanced_configuration.alternate_target_group_arn)
        }

    async def _services(self, cluster: str) -> list[wire.EcsService]:
        ecs = self._account.ecs
        try:
            pages = await ecs.pages(
                "ListServices", wire.ServiceArns, cluster=cluster, maxResults=100
            )
            replies = await together(
                ecs.ask("DescribeServices", wire.EcsServices, cluster=cluster, services=some)
                for some in chunks([arn for page in pages for arn in page.items], 10)
            )
        except NotFound:
            return []  # the cluster was deleted after it was listed
        return [service for reply in replies for service in reply.items]

    async def _all_tagged(self, wanted: Collection[Arns]) -> dict[Arns, Claims]:
        return dict.fromkeys(wanted, await self._tagged(tuple(chain.from_iterable(wanted))))

    async def _tagged(self, arns: Arns) -> Claims:
        return {
            group.resource_arn: owner
            for reply in await self._describe_tags(arns, 20)
            for group in reply.items
            if (owner := _kubernetes(wire.by_key(group.tags)))
        }

    async def _describe_tags(self, arns: Sequence[str], at_once: int) -> list[wire.Tags]:
        async def describe(some: Sequence[str]) -> list[wire.Tags]:
            try:
                return [await self._account.elb.ask("DescribeTags", wire.Tags, ResourceArns=some)]
            except NoSuchGroup:
                # One that was deleted after it was listed fails the call for all.
                return await self._describe_tags(some, 1) if len(some) > 1 else []

        return list(chain.from_iterable(await together(map(describe, chunks(arns, at_once)))))


async def _if_allowed(look_up: Callable[..., Awaitable[Claims]], *arguments: Any) -> Claims | None:
    try:
        return await look_up(*arguments)
    except Denied:
        return None


def _kubernetes(tags: Mapping[str, str]) -> str | None:
    if service := tags.get(_SERVICE_TAG):
        return f"the Kubernetes service {service}"
    cluster = next(filter(None, map(tags.get, _CLUSTER_TAGS)), None)
    return f"the Kubernetes cluster {cluster}" if cluster else None
