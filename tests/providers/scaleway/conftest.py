import pytest

from lbctl.sandbox.scaleway import ScalewayEmulator


@pytest.fixture
def cloud(lbctl):
    return lbctl.emulate(ScalewayEmulator)


@pytest.fixture
def web(cloud):
    return [cloud.add_server(f"web-{number}") for number in (1, 2, 3)]


@pytest.fixture
def pool(cloud, web):
    """web/http, with web-1 and web-2 in it."""
    return cloud.add_pool(cloud.add_balancer("web"), web[:2])
