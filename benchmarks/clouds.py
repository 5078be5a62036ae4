"""Each emulated cloud's published rate limit, and what lbctl's work must spend of it.

The counts come from the APIs, not from what lbctl sends, so a wasted request counts against it.
"""

from dataclasses import dataclass, field
from math import ceil
from typing import Any

from lbctl.sandbox.azure import AzureEmulator
from lbctl.sandbox.emulator import Emulator
from lbctl.sandbox.ibm_classic import IbmClassicEmulator
from lbctl.sandbox.linode import LinodeEmulator
from lbctl.sandbox.scaleway import ScalewayEmulator
from tests.providers.aws.emulator import AwsEmulator


@dataclass(frozen=True)
class Limit:
    """A `burst` at once, then `refill` more each `period`."""

    burst: int
    refill: int
    period: float

    def time_for(self, requests: int) -> float:
        """The earliest moment at which the last of these requests can be admitted."""
        return max(ceil((requests - self.burst) / self.refill), 0) * self.period


@dataclass(frozen=True)
class Cloud:
    """The costs are in requests of the kind whose limit binds first."""

    title: str
    emulator: type[Emulator]
    limit: Limit | None = None
    first_reading: int = 1  # of a balancer with one pool
    later_reading: int = 1
    write: int = 1
    pool_options: dict[str, Any] = field(default_factory=dict)


SCALEWAY = Cloud("Scaleway", ScalewayEmulator)
# Any call. A listing holds the balancers, but each one's health is a call of its own.
IBM = Cloud("IBM", IbmClassicEmulator, Limit(50, 50, 1))
# Paged reads: a balancer's configs, once, and each config's nodes.
LINODE = Cloud("Linode", LinodeEmulator, Limit(200, 200, 60), first_reading=2, write=0)
# Writes, among which a health query counts, since it is a POST.
AZURE = Cloud("Azure", AzureEmulator, Limit(200, 1, 0.1))
# ELB's calls: a group's attributes, once, and its targets' health.
AWS = Cloud("AWS", AwsEmulator, Limit(40, 1, 0.1), first_reading=2, pool_options={"delay": 1})


def refusals(cloud: Emulator) -> int:
    """Every error reply. In these benchmarks only throttling can cause one."""
    return sum(call.status >= 400 for call in cloud.calls)
