import pytest

from tests.support.shop import Shop


@pytest.fixture
def shop(lbctl):
    """On Scaleway, which cannot drain or hold a member."""
    from lbctl.sandbox.scaleway import ScalewayEmulator

    return Shop(lbctl.emulate(ScalewayEmulator))


@pytest.fixture
def weighted_shop(lbctl):
    """On IBM classic under weighted round robin, which can."""
    from lbctl.sandbox.ibm_classic import IbmClassicEmulator

    return Shop(lbctl.emulate(IbmClassicEmulator))
