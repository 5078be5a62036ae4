"""A test that takes `shop` runs on Scaleway's emulator, or on those named by `on`."""

import pytest

from tests.recovery.helpers import Crasher, Job


@pytest.fixture
def cloud(shop):
    return shop.cloud


@pytest.fixture
def job():
    with Job() as job:
        yield job


@pytest.fixture
def crasher(lbctl, cloud):
    return Crasher(lbctl, cloud)
