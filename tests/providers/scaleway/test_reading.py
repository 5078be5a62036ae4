import pytest
from starlette.responses import JSONResponse

from lbctl.core.errors import ProviderError
from lbctl.core.model import Health
from tests.providers.scaleway.helpers import edit_replies, report_health
from tests.support.adapter import Adapter
from tests.support.meddling import answer_with, to


@pytest.mark.parametrize("limit", [100, 30])
def test_every_page_is_read_whatever_size_scaleway_allows(adapter, cloud, limit):
    cloud.page_limit = limit
    servers = [cloud.add_server(f"web-{number}") for number in range(250)]
    cloud.add_pool(cloud.add_balancer("web"), servers)

    (pool,) = adapter.only_balancer().pools
    found = {instance.id: instance.endpoints[0].address for instance in adapter.instances()}

    assert found == {server.id: server.address for server in servers}
    assert [pool.health(member) for member in pool.members] == [Health.HEALTHY] * 250


def test_later_pages_are_fetched_at_once(adapter, cloud):
    cloud.latency = 1
    for number in range(950):
        cloud.add_balancer(f"lb-{number}")

    assert len(adapter.balancers()) == 950
    assert len({call.at for call in cloud.calls}) == 2


def test_a_deletion_between_pages_hides_no_other_server(adapter, cloud):
    cloud.page_limit = 2
    doomed, *others = (cloud.add_server(f"web-{number}") for number in range(5))

    def delete_before_second_page(call, answer):
        if call.request.query_params.get("page") == "2" and doomed.id in cloud.servers:
            cloud.delete(doomed)
        return answer()

    cloud.interceptors.append(delete_before_second_page)
    assert {instance.id for instance in adapter.instances()} == {server.id for server in others}


def test_reading_again_takes_three_requests(adapter, cloud, pool):
    ref = adapter.only_balancer().ref
    cloud.calls.clear()
    adapter.read(ref)
    assert len(cloud.calls) == 3


def test_one_ipam_listing_serves_all_the_balancers_of_a_region(adapter, cloud):
    for number in range(5):
        cloud.add_balancer(f"lb-{number}")
    for ref in adapter.balancers():
        assert len(adapter.read(ref).own_addresses) == 2
    assert sum("/ipam/" in call.request.url.path for call in cloud.calls) == 1


def test_a_balancer_made_after_that_listing_still_shows_its_private_address(adapter, cloud, pool):
    adapter.only_balancer()
    late = cloud.add_balancer("late")
    assert late.details["private_address"] in adapter.read(adapter.balancers()[1]).own_addresses


def test_ipam_omitting_an_address_that_a_server_has_is_an_error(adapter, cloud, web):
    answer_with(cloud, JSONResponse({"ips": [], "total_count": 0}), to("/ipam/"))
    with pytest.raises(ProviderError, match="does not list the private address"):
        adapter.instances()


def test_an_instance_is_found_by_id_alone_and_is_none_once_gone(lbctl, adapter, cloud):
    server = cloud.add_server("far", zone="it-mil-1")
    assert adapter.instance(server.id).endpoints[0].address == server.address
    cloud.delete(server)
    assert adapter.instance(server.id) is None
    assert Adapter(lbctl).instance(server.id) is None


@pytest.mark.parametrize(
    ("state", "result", "health"),
    [
        ("running", "passed", Health.HEALTHY),
        ("stopped", "failed", Health.UNHEALTHY),
        ("running", "failed", Health.UNKNOWN),
        ("stopped", "passed", Health.UNKNOWN),
        ("running", "unknown", Health.UNKNOWN),
        ("running", "neutral", Health.UNKNOWN),
        ("running", "condpass", Health.UNKNOWN),
        ("a new word", None, Health.UNKNOWN),
    ],
)
def test_only_running_and_passed_is_healthy(adapter, cloud, pool, web, state, result, health):
    report_health(cloud, web[0].address, state, result)
    (read,) = adapter.only_balancer().pools
    assert [read.health(member) for member in read.members] == [health, Health.HEALTHY]


def test_a_member_with_no_row_or_with_rows_that_disagree_is_unknown(adapter, cloud, pool):
    def change(body):
        row = body["backend_servers_stats"][0]
        down = {"server_state": "stopped", "last_health_check_status": "failed"}
        body["backend_servers_stats"] = [row, row | down]

    edit_replies(cloud, "/backend-stats", change)
    (read,) = adapter.only_balancer().pools
    reasons = [read.verdict(member).reason for member in read.members]
    assert reasons == ["the balancer's nodes disagree", "no result yet"]
