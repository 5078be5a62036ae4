"""An emulator of Azure Resource Manager's load balancers, NICs and VMs."""

from lbctl.sandbox.azure.emulator import AzureEmulator

__all__ = ["AzureEmulator"]
