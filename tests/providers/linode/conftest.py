import pytest

from lbctl.sandbox.linode import LinodeEmulator
from tests.providers.linode.helpers import Adapter


@pytest.fixture
def cloud(lbctl):
    return lbctl.emulate(LinodeEmulator)


@pytest.fixture
def pool(cloud):
    """front/80, with web-1 and web-2 healthy in it and web-3 spare."""
    servers = [cloud.add_server(f"web-{number}") for number in (1, 2, 3)]
    return cloud.add_pool(cloud.add_balancer("front"), servers[:2])


@pytest.fixture
def connect(lbctl, cloud):
    """Each call gives a new adapter, which remembers as little as a new process does."""
    keys = {key: value for key, value in lbctl.contexts["linode"].items() if key != "provider"}
    return lambda: Adapter(lbctl.loop, lbctl.network, **keys)
