"""A backend holds bare addresses. These tests are about tying them to instances."""

import shlex

import pytest
from starlette.responses import Response

from tests.providers.scaleway.helpers import deny, edit_replies, members, writes
from tests.support.meddling import answer_with, to


def test_a_readdressed_server_is_reported_and_rebound_in_every_backend(lbctl, cloud, pool, web):
    other = cloud.add_pool(cloud.add_balancer("api", zone="fr-par-2"), web[:2], 8080)
    lbctl("list").expect(0)
    stale, fresh = web[0].address, cloud.set_address(web[0])
    healthy_at_removal = []

    def watch(call, answer):
        if call.request.method == "DELETE":
            added = [(p, m) for p in (pool, other) for m in p.members if m.address == fresh]
            healthy_at_removal.append([cloud.tally(m, p.checks[0]).up for p, m in added])
        return answer()

    cloud.interceptors.append(watch)
    assert lbctl("list", "--json").findings == ["stale-address"] * 2
    assert stale in lbctl("list").text

    lbctl("replace-instance", "web-1", "--rebind", "--yes").expect(0)
    assert pool.addresses == other.addresses == sorted([fresh, web[1].address])
    assert healthy_at_removal == [[True, True]] * 2
    assert writes(cloud) == ["POST servers"] * 2 + ["DELETE servers"] * 2

    lbctl("replace-instance", "web-1", "--rebind", "--yes").expect(0)
    assert len(cloud.writes) == 4
    assert lbctl("list", "--json").findings == []


def test_with_no_bindings_the_command_that_is_printed_works(lbctl, cloud, pool, web):
    stale, fresh = web[0].address, cloud.set_address(web[0])
    lbctl.wait(30)
    command = f"replace-instance {stale} web-1 --rebind"

    assert command in lbctl("replace-instance", "web-1", "--rebind", "--yes").expect(2).text
    assert not cloud.writes
    lbctl(*shlex.split(command), "--yes").expect(0)
    assert pool.addresses == sorted([fresh, web[1].address])


def test_an_address_that_moves_after_the_plan_is_attached_as_it_is_now(lbctl, cloud, pool, web):
    planned = web[2].address

    def move_once_listed(call, answer):
        response = answer()
        listing = call.request.query_params.get("resource_type") == "instance_private_nic"
        if listing and web[2].address == planned:
            cloud.set_address(web[2])
        return response

    cloud.interceptors.append(move_once_listed)
    result = lbctl("attach", "web", "web-3", "--yes").expect(0)

    assert web[2].address != planned
    assert pool.addresses == sorted(server.address for server in web)
    assert planned in result.text and web[2].address in result.text


def test_a_stale_address_that_another_server_now_has_is_left_alone(lbctl, cloud, pool, web):
    lbctl("list").expect(0)
    taken = web[0].address
    cloud.set_address(web[0])
    cloud.set_address(web[2], taken)

    result = lbctl("replace-instance", "web-1", "--rebind", "--yes").expect(0)
    assert pool.addresses == sorted(server.address for server in web)
    assert "web-3" in result.text


def test_a_dynamic_address_is_rebound_after_a_stop_and_start(lbctl, cloud):
    servers = [cloud.add_server(name, public="dynamic") for name in ("a", "b")]
    pool = cloud.add_pool(cloud.add_balancer("web"), servers, kind="public")
    lbctl("list").expect(0)
    cloud.stop(servers[0])
    cloud.start(servers[0])

    lbctl("replace-instance", "a", "--rebind", "--yes").expect(0)
    assert pool.addresses == sorted(server.addresses["public"] for server in servers)


@pytest.mark.parametrize("lookup", ["/ipam/", "/instance/v1/zones/pl-waw-3/", "/lb/v1/zones/nl-"])
@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_failed_lookup_is_an_error_and_never_a_removal(lbctl, cloud, pool, lookup, status):
    lbctl("list").expect(0)
    answer_with(cloud, Response(status_code=status), to(lookup))

    assert lookup in lbctl("replace-instance", "web-1", "--rebind", "--yes").expect(3).text
    assert "stale" not in lbctl("list").expect(3).text
    assert not cloud.writes


def test_a_key_without_ipam_rights_is_told_which_it_needs(lbctl, cloud, pool):
    deny(cloud, "/ipam/")
    assert "IPAMReadOnly" in lbctl("list").expect(3).text


@pytest.mark.parametrize("kind", ["public_address", "private_address", "node_address"])
def test_the_balancers_own_addresses_are_no_members_and_cannot_be(lbctl, cloud, web, kind):
    balancer = cloud.add_balancer("web", node_address="10.64.0.1")
    pool = cloud.add_pool(balancer, web[:2])

    assert sorted(members(lbctl("list", "--json"))) == pool.addresses
    assert "own address" in lbctl("attach", "web", balancer.details[kind], "--yes").expect(4).text
    assert not cloud.writes


def test_zones_narrow_the_balancers_but_not_the_search_for_members(lbctl, cloud, pool):
    far = cloud.add_server("far", zone="it-mil-1", public="flexible")
    cloud.add_member(pool, far.addresses["public"], settled=True)
    cloud.add_pool(cloud.add_balancer("hidden", zone="nl-ams-1"))
    assert len(lbctl("list", "--json").json["load_balancers"]) == 2

    lbctl.add_context("scaleway", **lbctl.contexts["scaleway"], zones=[" FR-PAR-1"])
    result = lbctl("list", "--json").expect(0)
    assert [lb["name"] for lb in result.json["load_balancers"]] == ["web"]
    assert members(result)[far.addresses["public"]]["instance"] == "far"
    assert result.findings == []


def test_a_serving_address_with_no_instance_is_not_called_stale(lbctl, cloud, pool):
    metal = cloud.add_server("elastic-metal")
    cloud.add_member(pool, metal.address, settled=True)
    del cloud.zones["fr-par-1"][metal.id]
    assert lbctl("list", "--json").findings == ["unmatched-address"]


def test_each_kind_of_address_is_swapped_for_its_like(lbctl, cloud):
    networks = [cloud.network, cloud.add_network("172.16.0.0/22")]
    options = {"public": "flexible", "ipv6": "flexible", "networks": networks}
    old, new = (cloud.add_server(name, **options) for name in ("old", "new"))
    balancer = cloud.add_balancer("web")
    pools = {kind: cloud.add_pool(balancer, [old], kind=kind) for kind in old.addresses}
    assert len(pools) == 6

    lbctl("replace-instance", "old", "new", "--rebind", "--yes").expect(0)
    assert {kind: pool.addresses for kind, pool in pools.items()} == {
        kind: [address] for kind, address in new.addresses.items()
    }


def test_legacy_private_addresses_are_members_too(lbctl, cloud):
    old, new = (cloud.add_server(name, legacy=True, public="flexible") for name in ("old", "new"))
    pool = cloud.add_pool(cloud.add_balancer("web", private=False), [old])
    lbctl("replace-instance", "old", "new", "--rebind", "--yes").expect(0)
    assert pool.addresses == [new.address]


def test_an_equal_address_on_another_network_is_another_machine(lbctl, cloud, pool, web):
    twin = cloud.add_server("twin", networks=[cloud.add_network("10.0.0.0/16")])
    assert twin.address == web[0].address

    assert members(lbctl("list", "--json"))[twin.address]["instance"] == "web-1"
    lbctl("detach", "web", "twin", "--yes").expect(0)
    assert "no address" in lbctl("attach", "web", "twin", "--yes").expect(4).text
    assert not cloud.writes


@pytest.mark.parametrize(("private", "kind"), [(True, "private"), (False, "public")])
def test_a_first_member_gets_the_address_its_balancer_can_reach(lbctl, cloud, private, kind):
    server = cloud.add_server("a", public="flexible", ipv6="flexible")
    pool = cloud.add_pool(cloud.add_balancer("web", private=private))
    lbctl("attach", "web", "a", "--yes").expect(0)
    assert pool.addresses == [server.addresses[kind]]


def test_an_ipv6_address_is_the_same_however_it_is_spelled(lbctl, cloud, pool):
    server = cloud.add_server("six", ipv6="flexible")
    cloud.add_member(pool, server.addresses["ipv6"], settled=True)
    spelled = server.addresses["ipv6"].upper().replace("::", ":0000::")

    lbctl("attach", "web", spelled, "--yes").expect(0)
    assert not cloud.writes
    lbctl("detach", "web", spelled, "--yes").expect(0)
    assert server.addresses["ipv6"] not in pool.addresses


def test_a_stale_private_address_on_a_routed_network_is_not_swapped_for_a_public_one(lbctl, cloud):
    server = cloud.add_server("web-1", public="flexible")
    pool = cloud.add_pool(cloud.add_balancer("web", private=False), [server])
    stale, fresh = server.address, cloud.set_address(server)

    lbctl("replace-instance", stale, "web-1", "--rebind", "--yes").expect(0)

    assert pool.addresses == [fresh]


def test_a_server_that_does_not_name_its_zone_is_in_the_one_that_was_asked(lbctl, cloud, pool, web):
    edit_replies(cloud, "/servers", lambda body: [row.pop("zone") for row in body["servers"]])
    edit_replies(cloud, web[2].id, lambda body: body["server"].pop("zone"))

    lbctl("attach", "web", "web-3", "--yes").expect(0)

    assert web[2].address in pool.addresses
