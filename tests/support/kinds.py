"""Each kind of emulated pool: its emulator, and the options of its `add_pool`."""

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
