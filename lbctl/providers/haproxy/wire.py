"""What HAProxy's `show` commands say, as data. A reply of another shape is a ValueError."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntFlag
from typing import Any

import msgspec
from msgspec import Struct, field

_BACKEND_ROW = "1"
_CHECK_CONFIGURED, _CHECK_ENABLED = 2, 4
_SESSION_TARGET = re.compile(r" be=(\S+) srv=(\S+) ")


class Admin(IntFlag):
    """What has been ordered for a server, whatever its health."""

    MAINTENANCE = 1
    TRACKED_MAINTENANCE = 2
    DRAIN = 8
    TRACKED_DRAIN = 16
    UNRESOLVED = 32


class Process(Struct, frozen=True):
    pid: int = field(name="Pid")
    uptime: int = field(name="Uptime_sec")
    node: str = ""


class Server(Struct, frozen=True, kw_only=True):
    """A row of `show stat`, joined to its row of `show servers state`."""

    backend: str = field(name="pxname")
    name: str = field(name="svname")
    address: str = field(name="srv_addr")
    port: int = field(name="srv_port")
    admin: int = field(name="srv_admin_state")
    weight: int = field(name="srv_uweight")
    status: str
    backup: bool = field(name="bck")
    sessions: int = field(name="scur")
    queued: int = field(name="qcur")
    maxconn: int = field(name="slim", default=0)
    cookie: str = ""
    ssl: int = field(name="srv_use_ssl", default=0)
    tracked: str = ""  # the `backend/server` whose health and maintenance it follows
    check_state: int = field(name="srv_check_state")
    check_port: int = field(name="srv_check_port", default=0)
    check_address: str = field(name="srv_check_addr", default="-")
    # These are left out while no check runs.
    check_status: str = ""
    check_desc: str = ""
    check_code: int = 0
    check_health: int = 0
    rise: int = field(name="check_rise", default=0)
    fall: int = field(name="check_fall", default=0)

    @property
    def target(self) -> str:
        return f"{self.backend}/{self.name}"

    @property
    def has_check(self) -> bool:
        return bool(self.check_state & _CHECK_CONFIGURED)

    @property
    def checked(self) -> bool:
        return self.has_check or bool(self.tracked)

    @property
    def check_enabled(self) -> bool:
        return bool(self.check_state & _CHECK_ENABLED)

    @property
    def in_maintenance(self) -> bool:
        return bool(self.admin & (Admin.MAINTENANCE | Admin.TRACKED_MAINTENANCE | Admin.UNRESOLVED))

    @property
    def draining(self) -> bool:
        return bool(self.admin & (Admin.DRAIN | Admin.TRACKED_DRAIN))


class Backend(Struct, frozen=True):
    name: str
    algorithm: str
    servers: dict[str, Server]


class Snapshot:
    """Every backend of one process."""

    def __init__(self, states: str, stats: str) -> None:
        _version, _, table = states.partition("\n")
        by_name = {(row["be_name"], row["srv_name"]): row for row in _rows(table, " ")}
        servers: dict[str, dict[str, Server]] = defaultdict(dict)
        self.backends: dict[str, Backend] = {}
        self.trackers: dict[str, list[Server]] = defaultdict(list)
        for row in _rows(stats, ","):
            backend, name = row["pxname"], row["svname"]
            if row["type"] == _BACKEND_ROW:
                self.backends[backend] = Backend(backend, row.get("algo", ""), servers[backend])
            elif state := by_name.get((backend, name)):  # else it was added between the two
                server = servers[backend][name] = msgspec.convert(row | state, Server, strict=False)
                if server.tracked:
                    self.trackers[server.tracked].append(server)

    def server(self, target: str) -> Server | None:
        backend, _, name = target.partition("/")
        return self.backends[backend].servers.get(name) if backend in self.backends else None


def parse_process(info: str) -> Process:
    fields = dict(line.partition(": ")[::2] for line in info.splitlines())
    return msgspec.convert(fields, Process, strict=False)


def session_targets(sessions: str) -> set[str]:
    """Each `backend/server` that `show sess` has a request for."""
    return {f"{backend}/{name}" for backend, name in _SESSION_TARGET.findall(sessions)}


def shared(values: Iterable[int]) -> int | None:
    """The value that all have, unless that is 0, which is HAProxy's "not set"."""
    distinct = set(values)
    return (distinct.pop() or None) if len(distinct) == 1 else None


def _rows(table: str, delimiter: str) -> Iterator[dict[str, Any]]:
    """A table's rows, without their empty cells."""
    if not table.startswith("# "):
        raise ValueError("no header")
    for row in csv.DictReader(table[2:].split("\n"), delimiter=delimiter):
        yield {column: cell for column, cell in row.items() if cell and column}
