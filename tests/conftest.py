import os

import pytest

from tests.support.terminal import Terminal, VirtualTerminal

AMBIENT = ("LBCTL_", "XDG_", "SCW_", "SCALEWAY_", "SL_", "SOFTLAYER_", "IAAS_", "IC_", "IBMCLOUD_")
AMBIENT += ("LINODE_", "AZURE_", "ARM_", "AWS_", "NO_COLOR", "FORCE_COLOR", "COLUMNS")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home and environment, so that no test can find real credentials."""
    for name in list(os.environ):
        if name.startswith(AMBIENT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LBCTL_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("LBCTL_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def lbctl(home, monkeypatch):
    terminal = VirtualTerminal(home, monkeypatch)
    yield terminal
    terminal.loop.close()


@pytest.fixture
def real_lbctl(home, monkeypatch):
    return Terminal(home, monkeypatch)
