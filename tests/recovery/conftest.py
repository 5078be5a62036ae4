"""A test that takes `shop` runs on Scaleway's emulator, or on those named by `on`."""

import pytest

from tests.recovery.helpers import CLOUDS, Crasher, Job
from tests.support.shop import Shop


@pytest.fixture
def kind():
    return "scaleway"


@pytest.fixture
def shop(lbctl, kind):
    emulator, options = CLOUDS[kind]
    return Shop(lbctl.emulate(emulator), **options)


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
