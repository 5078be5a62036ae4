"""Scaleway's Load Balancer, Instance and IPAM APIs, over a simulated account."""

from lbctl.sandbox.scaleway.emulator import ScalewayEmulator

__all__ = ["ScalewayEmulator"]
