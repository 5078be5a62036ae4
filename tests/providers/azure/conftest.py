import pytest

from lbctl.sandbox.azure import AzureEmulator


@pytest.fixture
def cloud(lbctl):
    return lbctl.emulate(AzureEmulator)


@pytest.fixture
def web(cloud):
    return [cloud.add_server(f"web-{number}") for number in (1, 2, 3)]


@pytest.fixture
def nic_pool(cloud, front, web):
    """front/nics, with web-1 and web-2 healthy in it and web-3 spare."""
    return cloud.add_pool(front, web[:2], name="nics")


@pytest.fixture
def ip_pool(cloud, front, web):
    """front/ips, likewise."""
    return cloud.add_pool(front, web[:2], 8080, name="ips", kind="ip")
