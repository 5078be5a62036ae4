import pytest
from starlette.responses import JSONResponse

from lbctl.core.errors import BadInput, Busy, ProviderError, Refused
from lbctl.core.model import Power
from lbctl.core.provider import CloneOrder, Cloner
from lbctl.sandbox.scaleway.catalogue import GB, Image, image_for
from tests.providers.scaleway.helpers import writes
from tests.support.adapter import Adapter
from tests.support.shop import named, namesakes

CLOUD_INIT = b"#cloud-config\npassword: hunter2\n"


def order(source, type=None, name="new", token="token"):
    return CloneOrder(source=source.id, name=name, type=type, token=token)


@pytest.fixture
def old(cloud):
    return cloud.add_server(
        "old",
        ["web", "lbctl-clone=its-own-origin"],
        zone="nl-ams-1",
        networks=[cloud.network, cloud.add_network("172.16.0.0/22")],
        public="flexible",
        ipv6="flexible",
        security_group="33333333-3333-4333-8333-333333333333",
        user_data={"cloud-init": CLOUD_INIT, "role": b"\xff", "ssh-host-fingerprints": b"old's"},
    )


def test_a_clone_is_like_its_source(adapter, cloud, old):
    assert isinstance(adapter.provider, Cloner)
    clone = adapter.finish("clone", order(old), None)

    new, source = cloud.servers[clone.id], adapter.instance(old.id)
    assert clone.power is Power.RUNNING
    assert [e.network for e in clone.endpoints] == [e.network for e in source.endpoints]
    assert not set(clone.endpoints) & set(source.endpoints)
    assert new.tags == ["web", "lbctl-clone=token"]
    assert new.details["first_boot_data"] == {"cloud-init": CLOUD_INIT, "role": b"\xff"}
    for key in ("zone", "type", "image", "security_group", "volume_type", "volume_size", "public"):
        assert new.details[key] == old.details[key]


@pytest.mark.parametrize("public", [None, "dynamic"])
def test_a_clone_gets_no_other_kind_of_public_address(adapter, cloud, public):
    clone = adapter.finish("clone", order(cloud.add_server("old", public=public)), None)
    assert cloud.servers[clone.id].details.get("public") == public
    assert any(e.network == "public" for e in clone.endpoints) is bool(public)
    assert not cloud.flexible_ips


def test_given_user_data_takes_the_place_of_cloud_init_alone(adapter, cloud, old):
    clone = adapter.finish("clone", order(old), b"mine")
    data = cloud.servers[clone.id].details["first_boot_data"]
    assert data == {"cloud-init": b"mine", "role": b"\xff"}


@pytest.mark.parametrize(
    ("type", "arch", "volume_type", "size"),
    [
        ("DEV1-L", "x86_64", "l_ssd", 40),
        (" dev1-s", "x86_64", "l_ssd", 20),
        ("PLAY2-MICRO", "x86_64", "sbs_volume", 40),
        ("COPARM1-2C-8G", "arm64", "sbs_volume", 40),
    ],
)
def test_the_disk_and_image_suit_the_new_type(adapter, cloud, type, arch, volume_type, size):
    old = cloud.add_server("old", volume_type="l_ssd", volume_size=40 * GB)
    assert f"a {size} GB" in adapter.review_clone(order(old, type), None)[0]
    details = cloud.servers[adapter.finish("clone", order(old, type), None).id].details
    assert (details["volume_type"], details["volume_size"]) == (volume_type, size * GB)
    assert details["image"] == image_for(arch, volume_type).id


@pytest.mark.parametrize(
    ("details", "asked", "error", "cause"),
    [
        ({}, {"type": "DEV1-SS"}, BadInput, "no instance type"),
        ({}, {"type": "DEV1-L"}, Refused, "out of stock"),
        ({}, {"name": "far"}, BadInput, "already exists in pl-waw-1"),
        ({}, {"name": "a\nb"}, BadInput, "cannot name"),
        ({"image": None}, {}, Refused, "not made from an image"),
        ({"image": "deleted"}, {}, Refused, "no longer exists"),
        ({"image": "own"}, {"type": "COPARM1-2C-8G"}, Refused, "no build for"),
    ],
)
def test_what_cannot_be_created_is_found_before_any_write(
    adapter, cloud, details, asked, error, cause
):
    cloud.out_of_stock.add("DEV1-L")
    cloud.images["own"] = Image("own", "x86_64", "sbs_volume", label=None)
    cloud.add_server("far", zone="pl-waw-1")
    cloud.add_server("new-but-longer")
    with pytest.raises(error, match=cause):
        adapter.review_clone(order(cloud.add_server("old", **details), **asked), None)
    assert not cloud.writes


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("lost", range(1, 9))
def test_losing_any_reply_creates_nothing_twice(lbctl, adapter, cloud, old, lost, crash):
    def lose(call, answer):
        response = answer()
        if call.is_write and len(cloud.writes) == lost:
            if crash:
                raise InterruptedError
            lbctl.network.replies_to_lose = 1
        return response

    cloud.interceptors.append(lose)
    if crash:
        with pytest.raises(InterruptedError):
            adapter.finish("clone", order(old), None)
        adapter = Adapter(lbctl)
        adapter.review_clone(order(old), None)
    clone = adapter.finish("clone", order(old), None)

    new = named(cloud, "new")
    assert (clone.id, len(new.details["nics"]), len(cloud.flexible_ips)) == (new.id, 2, 2)
    assert new.details["first_boot_data"]["cloud-init"] == CLOUD_INIT
    assert len(cloud.writes) >= 8 and all(call.status < 300 for call in cloud.writes)


@pytest.mark.parametrize(("crash", "lag"), [(False, 15), (True, 4)])
def test_a_creation_that_is_listed_late_is_not_repeated(lbctl, adapter, cloud, web, crash, lag):
    def list_late(call, answer):
        hidden = cloud.writes and lbctl.now < cloud.writes[0].at + lag
        return (
            JSONResponse({"servers": []})
            if hidden and "tags" in call.request.url.query
            else answer()
        )

    cloud.interceptors.append(list_late)
    with pytest.raises(Busy):
        adapter.clone(order(web[0]), None)
    lbctl.wait(5)
    lbctl.network.replies_to_lose = 1
    with pytest.raises(ProviderError, match="No answer"):
        adapter.clone(order(web[0]), None)

    (Adapter(lbctl) if crash else adapter).finish("clone", order(web[0]), None)
    assert len(namesakes(cloud, "new")) == 1


def test_a_refused_creation_releases_the_addresses_it_reserved(adapter, cloud, old):
    cloud.server_quota = 1
    with pytest.raises(ProviderError, match="quota"):
        adapter.finish("clone", order(old), None)
    assert writes(cloud).count("POST ips") == 2
    assert not cloud.flexible_ips


def test_deletion_shuts_down_that_id_alone_and_can_be_repeated(lbctl, adapter, cloud, old):
    namesake = cloud.add_server("old")
    lbctl.network.replies_to_lose = 2
    adapter.finish("delete", old.id)
    Adapter(lbctl).finish("delete", old.id)
    assert namesakes(cloud, "old") == [namesake]
    assert writes(cloud) == ["POST action", f"DELETE {old.id}"]


def test_protection_turned_on_after_the_review_still_stops_a_deletion(adapter, cloud, old):
    adapter.review_delete(old.id)
    old.details["protected"] = True
    with pytest.raises(Refused, match="protected"):
        adapter.finish("delete", old.id)
    assert not cloud.writes


def test_a_member_in_a_zone_that_the_context_leaves_out_is_not_deleted(lbctl, cloud, old):
    cloud.add_pool(cloud.add_balancer("far", zone="pl-waw-2"), [old], kind="public")
    adapter = Adapter(lbctl, zones=["fr-par-1"])
    for call in (adapter.review_delete, adapter.delete):
        with pytest.raises(Refused, match="far/http in pl-waw-2"):
            call(old.id)
    assert not cloud.writes
