import pytest

from lbctl.sandbox.ibm_classic import IbmClassicEmulator


@pytest.fixture
def cloud(lbctl):
    return lbctl.emulate(IbmClassicEmulator)


@pytest.fixture
def web(cloud):
    """The servers web-1 to web-5, by number."""
    return {number: cloud.add_server(f"web-{number}") for number in range(1, 6)}


@pytest.fixture
def pool(cloud, front, web):
    """front/default under weighted round robin, with web-1 and web-2 healthy in it."""
    return cloud.add_pool(front, [web[1], web[2]])
