"""Each cloud's folder defines `cloud`, its emulator."""

from functools import partial

import pytest

from tests.support.adapter import Adapter


@pytest.fixture
def front(cloud):
    return cloud.add_balancer("front")


@pytest.fixture
def connect(lbctl, cloud):
    """Each call gives a new adapter."""
    return partial(Adapter, lbctl)


@pytest.fixture
def adapter(connect):
    return connect()


@pytest.fixture
def save(home):
    """Write a vendor's file under the home folder, with its line ends as given."""

    def save(name, content):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return save
