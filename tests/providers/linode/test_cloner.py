"""The adapter's side of cloning: never two Linodes, and never somebody else's."""

import pytest
from starlette.responses import JSONResponse

from lbctl.core.errors import BadInput, Busy, ProviderError, Refused
from lbctl.core.model import Power
from lbctl.core.provider import Cloner
from tests.providers.linode.helpers import order
from tests.support.meddling import before, to
from tests.support.shop import named


class Crash(Exception):
    pass


@pytest.fixture
def source(cloud):
    firewalls = [cloud.add_firewall("edge"), cloud.add_firewall("ssh")]
    return cloud.add_server("web-1", ["web"], firewalls=firewalls)


def assert_one_finished_clone(cloud, source, instance):
    clone = named(cloud, "web-9")
    assert list(cloud.servers.values()) == [source, clone]
    assert (instance.id, instance.power) == (clone.id, Power.RUNNING)
    assert clone.details["firewalls"] == source.details["firewalls"]
    assert "web" in clone.tags


def test_a_crash_after_any_call_ends_with_one_finished_clone(lbctl, cloud, source, connect):
    assert isinstance(connect().provider, Cloner)
    cloud.copy_time = cloud.boot_time = 0.3
    crash_at = None

    def crash(call, answer):
        response = answer()
        if len(cloud.calls) == crash_at:
            raise Crash
        return response

    cloud.interceptors.append(crash)
    instance = connect().finish("clone", order(source.id), None)
    for calls in range(1, len(cloud.calls) + 1):
        cloud.delete(cloud.servers[instance.id])
        lbctl.wait(60)
        crash_at = len(cloud.calls) + calls
        with pytest.raises(Crash):
            connect().finish("clone", order(source.id), None)
        instance = connect().finish("clone", order(source.id), None)
        assert_one_finished_clone(cloud, source, instance)


def test_a_lost_reply_and_a_list_that_lags_make_no_second_clone(lbctl, cloud, source, connect):
    def lag(call, answer):
        hidden = call.request.url.path.endswith("/instances") and cloud.clock() < 3
        return JSONResponse({"data": [], "pages": 0, "results": 0}) if hidden else answer()

    cloud.interceptors.append(lag)
    lbctl.network.replies_to_lose = 1
    assert_one_finished_clone(cloud, source, connect().finish("clone", order(source.id), None))
    assert [call.status for call in cloud.writes][:2] == [200, 400]


def test_another_orders_clone_of_the_same_source_and_name_is_not_adopted(source, connect):
    connect().finish("clone", order(source.id, token="theirs"), None)
    with pytest.raises(BadInput, match="already labelled web-9"):
        connect().finish("clone", order(source.id), None)


def test_a_linode_that_takes_the_name_during_the_copy_is_left_alone(cloud, source, connect):
    before(cloud, to(method="PUT"), lambda: cloud.add_server("web-9"))
    with pytest.raises(ProviderError, match="exists and is billed") as raised:
        connect().finish("clone", order(source.id), None)
    _, ours, theirs = cloud.servers.values()
    assert raised.value.fix.endswith(f"linode-cli linodes delete {ours.id}")
    assert (theirs.name, theirs.details["firewalls"]) == ("web-9", [])


def test_a_finished_order_finds_its_clone_after_the_source_is_gone(cloud, source, connect):
    first = connect().finish("clone", order(source.id), None)
    cloud.delete(source)
    cloud.add_server("copy-of-the-clone", first.tags)
    writes = len(cloud.writes)
    assert "already created" in connect().review_clone(order(source.id), None)[0]
    assert connect().clone(order(source.id), None) == first
    assert len(cloud.writes) == writes


def test_a_clone_of_a_clone_carries_only_its_own_mark(source, connect):
    first = connect().finish("clone", order(source.id), None)
    second = connect().finish("clone", order(first.id, name="web-10", token="two"), None)
    assert first.tags & second.tags == {"web"}
    assert len(second.tags) == 2


@pytest.mark.parametrize("outcome", ["failed", "canceled"])
def test_a_copy_that_did_not_finish_is_never_booted(cloud, source, connect, outcome):
    with pytest.raises(Busy, match="copying"):
        connect().clone(order(source.id), None)
    cloud.events[0].outcome = outcome
    with pytest.raises(ProviderError, match=f"as {outcome}.*is billed"):
        connect().finish("clone", order(source.id), None)
    assert len(cloud.writes) == 1


def test_an_earlier_clones_event_does_not_end_the_wait(lbctl, cloud, source, connect):
    connect().finish("clone", order(source.id, name="web-8", token="earlier"), None)
    cloud.copy_time, start = 110, lbctl.now
    connect().finish("clone", order(source.id), None)
    assert cloud.writes[-4].at >= start + 110


def test_the_clone_boots_the_profile_that_its_source_last_booted(cloud, connect):
    source = cloud.add_server("web-1", profiles=["rescue", "normal", "test"])
    with pytest.raises(Refused, match="which configuration profile"):
        connect().review_clone(order(source.id), None)
    cloud.boot(source, "test")
    cloud.boot(source, "normal")
    connect().finish("clone", order(source.id), None)
    assert cloud.events[-1].server.name == "web-9"
    assert cloud.events[-1].secondary["label"] == "normal"


def test_the_clone_is_like_its_source(cloud, connect):
    like = {"disks": [9000, 512, 700], "backups": True, "placement_group": {"id": 3}}
    like |= {"region": "eu-west", "type": "g6-standard-2", "private": False, "subnet": 7}
    source = cloud.add_server("web-1", **like, volumes=[5])
    remarks = " ".join(connect().review_clone(order(source.id), None))
    assert "plus backups" in remarks
    assert "does not get web-1's 1 volume" in remarks
    instance = connect().finish("clone", order(source.id), None)
    assert named(cloud, "web-9").details.items() >= like.items()
    assert instance.endpoints[0].network == "VPC subnet 7"


def test_deletion_goes_by_id_and_can_be_repeated(cloud, source, connect):
    successor = cloud.recreate(source)
    connect().delete(source.id)
    assert list(cloud.servers.values()) == [successor]
    connect().delete(successor.id)
    assert not cloud.servers
