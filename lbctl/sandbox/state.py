"""The simulated truth behind every emulator. What only one cloud has goes in `details`."""

from dataclasses import dataclass, field
from typing import Any, Literal

MemberState = Literal["active", "backup", "draining", "disabled"]


@dataclass(eq=False)
class Server:
    id: str
    name: str
    addresses: dict[str, str]  # by kind; every server starts with a "private" one
    tags: list[str] = field(default_factory=list)
    running: bool = True
    ready_at: float = float("-inf")  # when its service starts to answer
    broken: bool = False
    closed_ports: set[int] = field(default_factory=set)
    paths: tuple[str, ...] = ("/", "/health", "/healthz", "/ready")  # those that answer 200
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def address(self) -> str:
        return self.addresses["private"]

    def answers(self, at: float, port: int | None, path: str | None) -> bool:
        up = self.running and not self.broken and at >= self.ready_at
        return up and port not in self.closed_ports and (path is None or path in self.paths)


@dataclass(eq=False)
class Check:
    id: str
    protocol: str = "http"  # "none" makes no probes
    path: str | None = "/health"
    port: int | None = None  # None probes the member's own
    interval: float = 5
    timeout: float = 2
    retries: int = 2  # failures in a row that take a member down
    passes: int = 2  # passes in a row that bring it up
    details: dict[str, Any] = field(default_factory=dict)


@dataclass
class Tally:
    """One check's running result for one member."""

    probed_at: float
    up: bool | None = None  # None until the first verdict
    passed: bool | None = None  # the latest probe alone
    streak: int = 0

    def record(self, passed: bool, check: Check) -> None:
        self.streak = self.streak + 1 if passed == self.passed else 1
        self.passed = passed
        if self.streak >= (check.passes if passed else check.retries):
            self.up = passed


@dataclass(eq=False)
class Member:
    id: str
    address: str
    port: int | None
    added_at: float
    state: MemberState = "active"  # by its effect on traffic, however the cloud spells it
    weight: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)  # by check id


@dataclass(eq=False)
class Pool:
    id: str
    name: str  # as lbctl's POOL argument spells it
    balancer: "Balancer" = field(repr=False)
    port: int
    checks: list[Check]
    members: list[Member] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.balancer.name}/{self.name}"

    @property
    def addresses(self) -> list[str]:
        return sorted(member.address for member in self.members)


@dataclass(eq=False)
class Balancer:
    id: str
    name: str
    pools: list[Pool] = field(default_factory=list)
    busy_until: float = float("-inf")
    details: dict[str, Any] = field(default_factory=dict)
