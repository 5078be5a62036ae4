"""Which address a server joins by, and how it fails to reach IBM at all."""

import base64

import pytest
from starlette.responses import HTMLResponse, JSONResponse, Response

from tests.providers.ibm_classic.helpers import addresses, members, sent
from tests.support.meddling import answer_with, to


@pytest.mark.parametrize(("type", "network"), [(0, "private"), (1, "private"), (2, "public")])
def test_the_balancers_type_decides_the_kind_of_address(lbctl, cloud, type, network):
    old, new = (cloud.add_server(name, public=True) for name in ("old", "new"))
    pool = cloud.add_pool(cloud.add_balancer("front", type=type), [old])

    lbctl("replace-instance", "old", "new", "--rebind", "-y").expect(0)

    assert pool.addresses == [new.addresses[network]]
    assert sent(cloud)[0][1] == [{"weight": 0, f"{network}IpAddress": new.addresses[network]}]


def test_a_private_only_server_cannot_join_a_public_to_public_balancer(lbctl, cloud, web):
    cloud.add_pool(cloud.add_balancer("front", type=2))

    assert "public" in lbctl("attach", "front", "web-1", "-y").expect(4).text
    assert not cloud.writes


def test_bare_metal_and_portable_addresses_are_members_like_any_other(lbctl, cloud, pool):
    cloud.add_server("metal", ["db"], bare_metal=True)

    lbctl("attach", "front", "--tag", "db", "-y").expect(0)
    cloud.add_member(pool, "10.200.0.1")

    assert members(lbctl("list", "--json")).keys() == {"web-1", "web-2", "metal", "10.200.0.1"}


def test_one_server_on_two_ports_of_an_l7_pool_is_replaced_on_both(lbctl, cloud, front, pool, web):
    api = cloud.add_pool(front, [web[3]], 8080)
    cloud.add_member(api, web[3].address, port=8081, settled=True)

    lbctl("replace-instance", "web-3", "web-4", "--rebind", "-y").expect(0)

    assert {(m.address, m.port) for m in api.members} == {(web[4].address, p) for p in (8080, 8081)}
    assert pool.addresses == addresses(web[1], web[2])


def test_an_l7_pool_named_default_does_not_hide_the_balancers_members(lbctl, cloud, front, pool):
    cloud.add_pool(front, [], 8080, name="Default")

    [balancer] = lbctl("list", "--json").json["load_balancers"]

    assert [each["name"] for each in balancer["pools"]] == ["default", "default-l7"]


def test_a_full_balancer_has_no_room_for_a_replacement(lbctl, cloud, front, web):
    cloud.add_pool(front, [cloud.add_server(f"app-{number}") for number in range(50)])

    result = lbctl("replace-instance", "app-1", "web-1", "--rebind", "-y").expect(4)

    assert "room for 50" in result.text
    assert not cloud.writes


@pytest.fixture
def ambient(lbctl, cloud):
    """A context that reaches the emulator, and takes its credentials as the vendor's tools do."""
    endpoint = lbctl.contexts["ibm-classic"]["endpoint"]
    lbctl.add_context("ibm-classic", provider="ibm-classic", endpoint=endpoint)
    return endpoint


def test_slclis_file_alone_is_enough(lbctl, cloud, pool, ambient):
    lbctl.config.unlink()
    (lbctl.home / ".softlayer").write_text(
        f"[softlayer]\nusername = {cloud.username}\napi_key = {cloud.token}\n"
        f"endpoint_url = {ambient.replace('/rest/', '/xmlrpc/')}/\n"
    )

    assert members(lbctl("list", "--json").expect(0)).keys() == {"web-1", "web-2"}


def test_an_ibm_cloud_api_key_signs_in(lbctl, cloud, pool, ambient, monkeypatch):
    monkeypatch.setenv("IC_API_KEY", cloud.token)

    assert "web-1" in lbctl("list").expect(0).text


def test_missing_credentials_say_where_to_put_them(lbctl, cloud, ambient):
    assert "SL_API_KEY" in lbctl("list").expect(2).text
    assert not cloud.calls


def test_wrong_credentials_name_their_source_and_stay_secret(lbctl, cloud, ambient, monkeypatch):
    monkeypatch.setenv("SOFTLAYER_USERNAME", cloud.username)
    monkeypatch.setenv("SOFTLAYER_API_KEY", "not-the-key")

    result = lbctl("list", "-v").expect(3)

    assert "Access Denied" in result.text
    assert "SOFTLAYER_API_KEY" in result.text
    assert "not-the-key" not in result.text


def test_an_error_that_echoes_the_key_is_scrubbed(lbctl, cloud):
    basic = base64.b64encode(f"{cloud.username}:{cloud.token}".encode()).decode()
    answer_with(cloud, JSONResponse({"error": f"{cloud.token} {basic}"}, 500))

    assert "*** ***" in lbctl("list", "-v").expect(3).text


def test_an_unreachable_endpoint_is_named(lbctl, cloud):
    lbctl.network.hosts.clear()

    result = lbctl("list", "-v").expect(3)

    assert "No answer from IBM Cloud at http://127.0.0.1:1/rest/v3.1" in result.text
    assert cloud.token not in result.text


@pytest.mark.parametrize("reply", [HTMLResponse("<h1>Sign in</h1>"), Response()])
def test_a_reply_that_is_not_json_is_a_failure(lbctl, cloud, reply):
    answer_with(cloud, reply)

    assert "is not JSON" in lbctl("list").expect(3).text


def test_a_listed_server_is_not_taken_for_deleted_when_its_own_lookup_is_refused(
    lbctl, cloud, pool
):
    refusal = JSONResponse(
        {"error": "No access", "code": "SoftLayer_Exception_ObjectNotFound"}, 404
    )
    answer_with(cloud, refusal, to("Virtual_Guest/"))
    new = cloud.add_server("newcomer")

    lbctl("attach", pool.label, "newcomer", "--yes").expect(0)

    assert new.address in pool.addresses
