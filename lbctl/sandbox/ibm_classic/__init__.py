"""An emulator of IBM Cloud classic's load balancers and servers."""

from lbctl.sandbox.ibm_classic.emulator import IbmClassicEmulator

__all__ = ["IbmClassicEmulator"]
