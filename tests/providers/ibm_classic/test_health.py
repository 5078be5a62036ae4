"""Listeners, monitors, and the health that lbctl may trust."""

import pytest

from tests.providers.ibm_classic.helpers import addresses, members, sent


def test_the_last_member_healthy_on_one_listener_stays(lbctl, cloud, front, web):
    cloud.add_pool(front, [web[1], web[2]], more_ports=[8080])
    web[1].closed_ports.add(8080)
    web[2].closed_ports.add(80)
    assert members(lbctl("list", "--json"))["web-1"]["health"] == "unhealthy"

    assert "http-80," in lbctl("detach", "front", "web-1", "-y").expect(4).text
    assert "http-8080," in lbctl("detach", "front", "web-2", "-y").expect(4).text
    assert not cloud.writes


def test_an_up_that_no_probe_has_earned_is_not_trusted(lbctl, cloud, pool, web):
    cloud.set_broken(web[3])

    lbctl("replace-instance", "web-1", "web-3", "--rebind", "--timeout", "1m", "-y").expect(1)

    assert pool.addresses == addresses(web[1], web[2])
    assert [name for name, *_ in sent(cloud)] == [
        "addLoadBalancerMembers",
        "deleteLoadBalancerMembers",
    ]


def test_several_listeners_get_the_notice_that_they_share_members(lbctl, cloud, front, pool):
    assert lbctl("list", "--json").findings == []
    cloud.add_listener(front, 8080)

    assert lbctl("list", "--json").findings == ["lb-wide-members"]


def test_one_of_several_checks_is_changed_by_name(lbctl, cloud, front, pool):
    cloud.add_listener(front, 80)
    second = cloud.add_listener(front, 8080)
    assert "http-80, http-8080." in lbctl("health-check", "front", "--retries", "3").expect(2).text

    lbctl("health-check", "front", "--check", "HTTP-8080", "--retries", "3", "-y").expect(0)

    assert [check.retries for check in pool.checks] == [2, 3]
    whole = {"interval": 5, "timeout": 2, "maxRetries": 3, "urlPath": "/health"}
    place = {"healthMonitorUuid": second.id, "backendProtocol": "HTTP", "backendPort": 8080}
    assert sent(cloud) == [("updateLoadBalancerHealthMonitors", [place | whole])]


def test_a_wrong_path_is_put_back(lbctl, cloud, pool):
    lbctl("health-check", "front", "--path", "/missing", "-y").expect(1)

    assert [rows[0]["urlPath"] for _, rows in sent(cloud)] == ["/missing", "/health"]


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--interval", "61"], 2, "2 to 60"),
        (["--interval", "2500ms"], 2, "whole number"),
        (["--interval", "2"], 2, "shorter than"),
        (["--check-timeout", "5"], 2, "shorter than"),
        (["--retries", "11"], 2, "1 to 10"),
        (["--path", "/" + "x" * 250], 2, "at most 250"),
        (["--port", "81"], 4, "protocol and port"),
        (["--protocol", "tcp"], 4, "protocol and port"),
    ],
)
def test_a_check_that_ibm_would_refuse_is_not_sent(lbctl, cloud, pool, options, code, words):
    assert words in lbctl("health-check", "front", *options, "-y").expect(code).text
    assert not cloud.writes


def test_a_path_on_a_tcp_check_is_bad_input(lbctl, cloud, front, web):
    cloud.add_pool(front, [web[1]], 5432, protocol="tcp")

    assert "ignored" in lbctl("health-check", "front", "--path", "/ready", "-y").expect(2).text
    assert not cloud.writes


@pytest.mark.parametrize("affinity", ["SOURCE_IP", None])
def test_editing_an_l7_check_keeps_the_affinity_and_method(lbctl, cloud, front, pool, affinity):
    api = cloud.add_pool(front, [], 8080, name="api", affinity=affinity)

    lbctl("health-check", "front/api", "--path", "/ready", "-y").expect(0)

    assert (api.checks[0].path, pool.checks[0].path) == ("/ready", "/health")
    assert (api.details["affinity"], api.details["algorithm"]) == (affinity, "WEIGHTED_RR")


def test_an_l7_pool_without_a_policy_does_not_hold_up_a_replacement(lbctl, cloud, front, pool, web):
    idle = cloud.add_pool(front, [web[1], web[2]], 8080, routed=False)
    assert members(lbctl("list", "--json"), pool=1)["web-1"]["health"] == "unknown"

    lbctl("replace-instance", "web-1", "web-3", "--rebind", "-y").expect(0)

    assert idle.addresses == pool.addresses == addresses(web[2], web[3])


def test_the_first_member_of_an_l7_pool_is_checked(lbctl, cloud, front, pool):
    cloud.add_pool(front, [], 8080, name="api")
    assert "--port" in lbctl("attach", "front/api", "web-3", "-y").expect(2).text

    result = lbctl("attach", "front/api", "web-3", "--port", "8080", "-y", "--json").expect(0)

    assert "wait-healthy" in result.actions
