"""What a write does when something happens between the engine's reading and the PUT."""

import pytest
from msgspec.structs import replace

from lbctl.core.errors import Busy, ProviderError
from lbctl.core.model import Endpoint
from lbctl.core.provider import Remove, SetCheck
from lbctl.sandbox.azure import refusals
from lbctl.sandbox.azure.resources import VNET
from tests.providers.azure.helpers import addition, last_body
from tests.support.meddling import before, to


def removal(pool):
    return Remove(pool=pool, member=pool.members[0])


@pytest.mark.parametrize("kind", ["nic", "ip"])
@pytest.mark.parametrize("change", ["removed", "drained"])
def test_members_other_than_those_the_floor_saw_stop_the_write(
    cloud, connect, front, web, kind, change
):
    pool = cloud.add_pool(front, web[:2], kind=kind)
    adapter = connect()
    balancer = adapter.only_balancer()
    if change == "removed":
        cloud.remove_member(pool, pool.members[1])
    else:
        pool.members[1].state = "draining"
    with pytest.raises(Busy):
        adapter.write(balancer, [removal(balancer.pools[0])])
    assert not cloud.writes


def test_a_nic_that_is_updating_is_not_written_over(lbctl, cloud, connect, web, nic_pool):
    adapter = connect()
    balancer = adapter.only_balancer()
    cloud.nic(web[0]).busy_until = lbctl.now + 60
    with pytest.raises(Busy, match="is Updating"):
        adapter.write(balancer, [removal(balancer.pools[0])])
    assert not cloud.writes


def test_a_nic_that_is_gone_is_no_error_to_remove(cloud, connect, web, nic_pool):
    adapter = connect()
    balancer = adapter.only_balancer()
    nic = cloud.nic(web[0])
    before(cloud, to(nic.id.lower(), "GET"), lambda: cloud.delete_nic(nic))
    adapter.write(balancer, [removal(balancer.pools[0])])
    assert not cloud.writes


def test_one_put_takes_a_nic_out_of_several_pools(cloud, connect, front, web, nic_pool):
    second = cloud.add_pool(front, web[:2], 443)
    adapter = connect()
    balancer = adapter.only_balancer()
    edits = [removal(pool) for pool in balancer.pools]
    assert adapter.route(edits[0]) == adapter.route(edits[1])
    adapter.write(balancer, edits)
    assert (len(cloud.writes), len(nic_pool.members), len(second.members)) == (1, 1, 1)


def test_writes_queue_by_balancer_and_nics_by_network_too(cloud, connect, web, nic_pool, ip_pool):
    back = cloud.add_balancer("back")
    cloud.add_pool(back, web[2:])
    cloud.add_pool(back, web[2:], 81, kind="ip")
    adapter = connect()
    pools = [pool for ref in adapter.balancers() for pool in adapter.read(ref).pools]
    nics, ips, other_nics, other_ips = (adapter.route(removal(pool)).locks for pool in pools)
    [check] = pools[0].checks
    probes = adapter.route(SetCheck(pool=pools[0], before=check, check=check)).locks
    assert nics & ips & probes == {nic_pool.balancer.id}
    assert nics & other_nics == {VNET.lower()}
    assert not ips & other_ips


def test_a_member_that_is_put_back_has_its_name_and_subnet(cloud, connect, ip_pool):
    place = {"virtualNetwork": {"id": VNET.lower()}, "subnet": {"id": f"{VNET}/subnets/a"}}
    ip_pool.members[0].details |= {"name": "from-terraform", "place": place}
    adapter = connect()
    balancer = adapter.only_balancer()
    member = balancer.pools[0].members[0]
    adapter.write(balancer, [removal(balancer.pools[0])])
    balancer = adapter.only_balancer()
    adapter.write(balancer, [addition(balancer.pools[0], member.endpoint, extra=member.extra)])
    details = ip_pool.members[-1].details
    assert (details["name"], details["place"]["subnet"]) == ("from-terraform", place["subnet"])


def test_new_entries_get_distinct_valid_names(cloud, connect, ip_pool):
    ip_pool.members[0].details["name"] = "A-b"
    adapter = connect()
    balancer = adapter.only_balancer()
    wanted = {"10.9.0.1": "a;b", "10.9.0.2": "a/b", "10.9.0.3": "日本"}
    pool = balancer.pools[0]
    adapter.write(balancer, [addition(pool, Endpoint(ip, ip), name=n) for ip, n in wanted.items()])
    entries = last_body(cloud)["properties"]["loadBalancerBackendAddresses"]
    assert [entry["name"] for entry in entries[2:]] == ["a-b-2", "a-b-3", "ip"]


def test_a_probe_keeps_a_field_that_someone_else_changed_meanwhile(cloud, connect, nic_pool):
    adapter = connect()
    balancer = adapter.only_balancer()
    [pool], [check] = balancer.pools, nic_pool.checks
    cloud.change_check(check, interval=20)
    wanted = replace(pool.checks[0], path="/ready")
    adapter.write(balancer, [SetCheck(pool=pool, before=pool.checks[0], check=wanted)])
    assert (check.path, check.interval) == ("/ready", 20)


def test_a_missing_reference_earns_one_fresh_start(cloud, connect, ip_pool):
    adapter = connect()
    balancer = adapter.only_balancer()
    raised = []
    for _ in range(2):
        before(cloud, to(method="PUT"), lambda: refusals.missing_reference("subnet").response)
        with pytest.raises(ProviderError) as caught:
            adapter.write(balancer, [removal(balancer.pools[0])])
        raised.append(caught.type)
    assert raised == [Busy, ProviderError]
