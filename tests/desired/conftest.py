import pytest
import tomli_w

from lbctl.sandbox.ibm_classic import IbmClassicEmulator
from lbctl.sandbox.linode import LinodeEmulator
from lbctl.sandbox.scaleway import ScalewayEmulator
from tests.desired.kinds import KINDS
from tests.support.shop import Shop


@pytest.fixture
def manifest(home):
    """Write lbctl.toml with these pools."""

    def write(*pools):
        (home / "lbctl.toml").write_text(tomli_w.dumps({"version": 1, "pools": list(pools)}))

    return write


@pytest.fixture
def scaleway(lbctl):
    return Shop(lbctl.emulate(ScalewayEmulator))


@pytest.fixture
def ibm(lbctl):
    return Shop(lbctl.emulate(IbmClassicEmulator))


@pytest.fixture
def linode(lbctl):
    return Shop(lbctl.emulate(LinodeEmulator))


@pytest.fixture(params=KINDS)
def shop(request, lbctl):
    """Each kind of pool on each cloud, with `tag` as that cloud spells the servers' tag."""
    emulator, options = KINDS[request.param]
    shop = Shop(lbctl.emulate(emulator), **options)
    listed = lbctl("instances", "--json").expect(0).json["instances"]
    tags = {each["name"]: set(each["tags"]) for each in listed}
    [shop.tag] = tags["web-1"] & tags["web-2"]
    return shop
