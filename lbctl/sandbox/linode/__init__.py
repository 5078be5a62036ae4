"""An emulator of Linode's API v4: NodeBalancers, and the Linodes behind them."""

from lbctl.sandbox.linode.emulator import LinodeEmulator

__all__ = ["LinodeEmulator"]
