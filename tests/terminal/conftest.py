import os
import time
from contextlib import ExitStack

import pytest

from lbctl.sandbox.loopback import serve
from lbctl.sandbox.scaleway import ScalewayEmulator
from tests.support.shop import Shop
from tests.terminal.screen import Screen


@pytest.fixture(scope="session")
def bytecode(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture(autouse=True)
def quick_starts(home, bytecode, monkeypatch):
    """These tests start many processes, which should not each compile lbctl."""
    if os.environ.get("PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(bytecode))


@pytest.fixture
def served(real_lbctl, monkeypatch):
    """Start an emulator on loopback, on a fast clock, and add a context for it."""
    monkeypatch.setenv("LBCTL_DRAIN", "0s")
    with ExitStack() as servers:

        def start(emulator_type, name=None):
            cloud = emulator_type(lambda: time.monotonic() * 200)
            real_lbctl.connect(cloud, servers.enter_context(serve(cloud.app)), name)
            return cloud

        yield start


@pytest.fixture
def served_shop(served):
    return Shop(served(ScalewayEmulator))


@pytest.fixture
def shop(lbctl):
    return Shop(lbctl.emulate(ScalewayEmulator))


@pytest.fixture
def terminal():
    """Run lbctl in a pseudo-terminal of 80 columns."""
    with ExitStack() as screens:

        def start(*arguments, **options):
            screen = Screen.lbctl(*arguments, **options)
            screens.callback(screen.close)
            return screen

        yield start
