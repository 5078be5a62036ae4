import pytest

from lbctl.sandbox.azure import AzureEmulator
from tests.providers.azure.helpers import Adapter


@pytest.fixture
def cloud(lbctl):
    return lbctl.emulate(AzureEmulator)


@pytest.fixture
def web(cloud):
    return [cloud.add_server(f"web-{number}") for number in (1, 2, 3)]


@pytest.fixture
def front(cloud):
    return cloud.add_balancer("front")


@pytest.fixture
def nic_pool(cloud, front, web):
    """front/nics, with web-1 and web-2 healthy in it and web-3 spare."""
    return cloud.add_pool(front, web[:2], name="nics")


@pytest.fixture
def ip_pool(cloud, front, web):
    """front/ips, likewise."""
    return cloud.add_pool(front, web[:2], 8080, name="ips", kind="ip")


@pytest.fixture
def connect(lbctl, cloud):
    """Each call gives a new adapter, which remembers as little as a new process does."""
    keys = {key: value for key, value in lbctl.contexts["azure"].items() if key != "provider"}
    return lambda **changes: Adapter(lbctl.loop, lbctl.network, **keys | changes)
