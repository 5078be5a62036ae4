import pytest

from lbctl.sandbox.linode import LinodeEmulator


@pytest.fixture
def cloud(lbctl):
    return lbctl.emulate(LinodeEmulator)


@pytest.fixture
def pool(cloud):
    """front/80, with web-1 and web-2 healthy in it and web-3 spare."""
    servers = [cloud.add_server(f"web-{number}") for number in (1, 2, 3)]
    return cloud.add_pool(cloud.add_balancer("front"), servers[:2])
