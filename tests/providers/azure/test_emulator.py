"""The emulator has Azure's shapes, and refuses what Azure refuses."""

import httpx
import pytest
from msgspec.structs import replace

from lbctl.core.provider import Remove, SetCheck
from lbctl.sandbox.azure.resources import SUBSCRIPTION
from tests.providers.azure.helpers import addition
from tests.support.outside import recorded, shape_faults


@pytest.fixture
def arm(lbctl, cloud):
    client = httpx.AsyncClient(
        transport=lbctl.network,
        base_url=lbctl.contexts["azure"]["endpoint"],
        params={"api-version": "2024-05-01"},
        headers={"Authorization": f"Bearer {cloud.token}"},
    )
    return lambda *call, **options: lbctl.loop.run_until_complete(client.request(*call, **options))


def code(response):
    return response.status_code, response.json()["error"]["code"]


def kind_of(body):
    if "id" in body:
        return body["id"].split("/")[-2].lower()
    return next(key for key in ("error", "status", "up") if key in body)


def documents(bodies):
    """Each resource in these replies. A pool is one too, alone or within its load balancer."""
    found = [each for body in bodies if body for each in body.get("value", [body])]
    nested = (each.get("properties", {}).pop("backendAddressPools", []) for each in found)
    return found + [pool for pools in nested for pool in pools]


def test_replies_have_the_recorded_shapes(cloud, connect, arm, front, web, nic_pool, ip_pool):
    bodies = []

    def keep(call, answer):
        response = answer()
        bodies.append(response.body and httpx.Response(200, content=response.body).json())
        return response

    cloud.interceptors.append(keep)
    cloud.add_pool(front, web, name="out", rule=False, outbound=True)
    cloud.add_pool(front, [cloud.add_server("unit")], name="set", kind="scale-set")
    cloud.add_pool(cloud.add_balancer("world", public=True), web[:1], kind="global")
    ip_pool.members[0].state = "draining"
    adapter = connect()
    balancer = adapter.read(adapter.balancers()[0])
    nics, ips, *_ = balancer.pools
    adapter.instances()
    adapter.write(balancer, [addition(nics, adapter.instance(web[2].id).endpoints[0])])
    adapter.write(balancer, [Remove(pool=ips, member=ips.members[1])])
    check = replace(nics.checks[0], path="/ready")
    adapter.write(balancer, [SetCheck(pool=nics, before=nics.checks[0], check=check)])
    arm("PUT", front.id, headers={"If-Match": "stale"})
    arm("GET", f"{front.id}-gone")

    examples = {}
    for each in recorded("azure"):
        for example in documents([each["response"]]):
            examples.setdefault(kind_of(example), []).append(example)
    replies = documents(bodies)
    faults = {fault for body in replies for fault in shape_faults(body, examples[kind_of(body)])}
    assert len({kind_of(body) for body in replies}) == 7
    assert faults == set()


def test_a_nic_put_erases_what_it_omits(cloud, arm, web, nic_pool):
    nic = cloud.nic(web[0])
    nic.tags, nic.settings = {"team": "web"}, {"enableIPForwarding": True}
    nic.configurations["private"] = {"privateIPAllocationMethod": "Static"}
    cloud.set_address(web[0], kind="second")
    minimal = {"properties": {"ipConfigurations": [{"name": "private", "properties": {}}]}}

    after = arm("PUT", nic.id, json=minimal).json()

    [configuration] = after["properties"]["ipConfigurations"]
    assert "tags" not in after and "enableIPForwarding" not in after["properties"]
    assert configuration["properties"]["privateIPAllocationMethod"] == "Dynamic"
    assert nic_pool.addresses == [web[1].address]


def test_a_balancer_put_deletes_omitted_children_and_ignores_addresses(
    arm, front, nic_pool, ip_pool
):
    body = arm("GET", front.id).json()
    parts = body["properties"]
    del parts["probes"][0]
    assert code(arm("PUT", front.id, json=body)) == (400, "InvalidResourceReference")

    del parts["loadBalancingRules"][0], parts["backendAddressPools"][0]
    parts["backendAddressPools"][0]["properties"]["loadBalancerBackendAddresses"] = []
    assert arm("PUT", front.id, json=body).status_code == 200
    assert (front.pools, len(ip_pool.members)) == ([ip_pool], 2)


def test_a_nic_pool_cannot_be_written_back(arm, nic_pool):
    response = arm("PUT", nic_pool.id, json=arm("GET", nic_pool.id).json())
    assert code(response) == (400, "ModificationOfNICIpConfigBackendPoolNotSupported")


def test_parallel_writes_invalidate_one_another(lbctl, cloud, arm, web, nic_pool, ip_pool):
    pool, nic = arm("GET", ip_pool.id).json(), arm("GET", cloud.nic(web[0]).id).json()
    nic["properties"]["ipConfigurations"][0]["properties"]["loadBalancerBackendAddressPools"] = []

    accepted = arm("PUT", nic["id"], json=nic)
    assert code(arm("PUT", nic["id"], json=nic)) == (409, "AnotherOperationInProgress")
    assert code(arm("PUT", ip_pool.id, json=pool)) == (429, "RetryableError")
    lbctl.wait(cloud.busy_time)
    for stale in (pool, accepted.json()):
        response = arm("PUT", stale["id"], json=stale, headers={"If-Match": stale["etag"]})
        assert code(response) == (412, "PreconditionFailed")


def test_a_burst_is_throttled_but_the_adapter_never_is(lbctl, cloud, arm, connect, web):
    listing = f"/subscriptions/{SUBSCRIPTION}/providers/Microsoft.Network/loadBalancers"
    assert [arm("GET", listing).status_code for _ in range(251)] == [200] * 250 + [429]
    lbctl.wait(10)
    adapter = connect()
    for _ in range(200):
        adapter.instance(web[0].id)
    assert {call.status for call in cloud.calls[251:]} == {200}


def test_an_address_is_reused_only_once_its_leftover_nic_is_gone(cloud, web, nic_pool, ip_pool):
    address = web[0].address
    cloud.delete(web[0])
    assert address in nic_pool.addresses
    cloud.set_address(web[2], address)
    assert address not in nic_pool.addresses and address in ip_pool.addresses
