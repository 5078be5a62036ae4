"""The kinds of emulated pool, and what these tests ask of any."""

import shutil

from lbctl.sandbox.azure import AzureEmulator
from lbctl.sandbox.ibm_classic import IbmClassicEmulator
from lbctl.sandbox.linode import LinodeEmulator
from lbctl.sandbox.scaleway import ScalewayEmulator
from tests.providers.aws.emulator import AwsEmulator

KINDS = {
    "scaleway": (ScalewayEmulator, {}),
    "ibm-weighted": (IbmClassicEmulator, {}),
    "ibm": (IbmClassicEmulator, {"algorithm": "ROUNDROBIN"}),
    "linode": (LinodeEmulator, {}),
    "azure-nic": (AzureEmulator, {}),
    "azure-ip": (AzureEmulator, {"kind": "ip"}),
    "aws": (AwsEmulator, {}),
    "aws-ip": (AwsEmulator, {"target_type": "ip"}),
}


def settled(lbctl):
    return lbctl("diff", "--json").expect(0).json["steps"] == []


def converge(lbctl, *options):
    result = lbctl("apply", "--yes", "--json", *options).expect(0)
    assert settled(lbctl)
    return result


def forget(lbctl):
    shutil.rmtree(lbctl.state, ignore_errors=True)


def web(*numbers):
    return [f"web-{number}" for number in numbers]


def outage(cloud, only=""):
    """Fail every call whose path holds this text, until the returned function is called."""

    def intercept(call, answer):
        return cloud.trouble("server-error") if only in call.request.url.path else answer()

    cloud.interceptors.append(intercept)
    return lambda: cloud.interceptors.remove(intercept)
