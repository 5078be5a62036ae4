import pytest
from starlette.responses import HTMLResponse, JSONResponse

from tests.providers.scaleway.helpers import members
from tests.support.meddling import answer_with


def test_a_name_must_match_whole_and_once(lbctl, cloud, pool):
    twin = cloud.add_server("web-3", zone="nl-ams-1")
    assert twin.id in lbctl("attach", "web", "web-3", "--yes").expect(2).text
    assert "web-2" in lbctl("attach", "web", "wbe-2", "--yes").expect(2).text
    lbctl("attach", "we", "web-1", "--yes").expect(2)
    assert not cloud.writes


def test_balancers_of_one_name_in_two_zones_are_told_apart_by_id(lbctl, cloud, pool, web):
    twin = cloud.add_pool(cloud.add_balancer("web", zone="fr-par-2"))
    assert twin.balancer.id in lbctl("attach", "web", "web-3", "--yes").expect(2).text
    lbctl("attach", twin.balancer.id, "web-3", "--yes").expect(0)
    assert (twin.addresses, len(pool.members)) == ([web[2].address], 2)


def test_a_bad_duration_is_explained_before_any_call(lbctl, cloud, pool):
    assert "30s" in lbctl("detach", "web", "web-1", "--drain", "soon", "--yes").expect(2).text
    assert not cloud.calls


@pytest.mark.parametrize("name", ["[red]x", "a;disable frontend web", "../../x?y=#z"])
def test_a_name_stays_text(lbctl, cloud, pool, name):
    server = cloud.add_server(name)
    assert name in lbctl("attach", "web", name, "--yes").expect(0).text
    assert name in lbctl("list").text
    assert members(lbctl("list", "--json"))[server.address]["instance"] == name


def test_missing_credentials_say_where_to_put_them(lbctl):
    lbctl.add_context("prod", provider="scaleway", endpoint="http://127.0.0.1:1")
    text = lbctl("list").expect(2).text
    assert "SCW_SECRET_KEY" in text and "scw init" in text


def test_scaleways_own_variables_are_enough(lbctl, cloud, pool, monkeypatch):
    lbctl.config.unlink()
    monkeypatch.setenv("SCW_SECRET_KEY", cloud.token)
    monkeypatch.setenv("SCW_API_URL", lbctl.contexts["scaleway"]["endpoint"])
    (balancer,) = lbctl("list", "--json").expect(0).json["load_balancers"]
    assert (balancer["context"], balancer["name"]) == ("scaleway", "web")


def test_wrong_credentials_name_their_source_and_not_their_value(lbctl, cloud):
    ours, cloud.token = cloud.token, "rotated"
    text = lbctl("list", "-v").expect(3).text
    assert "authentication is denied" in text and lbctl.contexts["scaleway"]["token_env"] in text
    assert ours not in text


def test_an_error_that_echoes_the_key_does_not_show_it(lbctl, cloud):
    answer_with(cloud, JSONResponse({"message": f"bad key {cloud.token}", "details": 1}, 400))
    text = lbctl("list", "--json").expect(3).text
    assert "bad key ***" in text and cloud.token not in text


def test_an_unreachable_endpoint_is_named(lbctl, cloud):
    lbctl.network.hosts.clear()
    text = lbctl("list").expect(3).text
    assert "http://127.0.0.1:1" in text and cloud.token not in text


@pytest.mark.parametrize(
    ("response", "cause"),
    [(HTMLResponse("<h1>Sign in</h1>"), "not JSON"), (JSONResponse({}), "unexpected shape")],
)
def test_a_reply_that_is_not_scaleways_never_reads_as_empty(lbctl, cloud, response, cause):
    answer_with(cloud, response)
    text = lbctl("list").expect(3).text
    assert cause in text and "proxy" in text
