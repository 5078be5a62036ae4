"""The writes, and what IBM refuses of each.

IBM does not say what becomes of a duplicate member or of a list with one bad entry. The worst is
assumed: the duplicate is added, and the entries before the bad one take effect.
"""

from collections.abc import Callable
from ipaddress import IPv4Address
from typing import Any

from lbctl.sandbox.ibm_classic.account import Account, is_l7
from lbctl.sandbox.ibm_classic.refusals import no_such_uuid, refusal
from lbctl.sandbox.state import Check, Member, Pool

MOST_MEMBERS = 50
Fields = dict[str, Any]


def add_members(account: Account, pool: Pool, rows: list[Fields]) -> None:
    key = "address" if is_l7(pool) else f"{account.network(pool.balancer)}IpAddress"
    for row in rows:
        if not isinstance(row.get(key), str):
            raise refusal(f"{key} must be a string")
        if not is_l7(pool) and len(pool.members) >= MOST_MEMBERS:
            raise refusal(f"A load balancer has at most {MOST_MEMBERS} members.")
        port = _whole(row, "port", 1, 65535) if is_l7(pool) else pool.port
        weight = _weight({"weight": account.default_weight} | row)
        account.add_member(pool, str(IPv4Address(row[key])), port=port, weight=weight)


def update_members(account: Account, pool: Pool, rows: list[Fields]) -> None:
    for row in rows:
        member = _member(pool, row["uuid"])
        if is_l7(pool) and (row.get("address"), row.get("port")) != (member.address, member.port):
            raise refusal("The address and port must be the member's own.")
        account.set_weight(pool, member, _weight(row))


def delete_members(account: Account, pool: Pool, uuids: list[str]) -> None:
    for uuid in uuids:
        account.remove_member(pool, _member(pool, uuid))


def update_monitors(account: Account, pool: Pool, rows: list[Fields]) -> None:
    for row in rows:
        check = next((c for c in pool.checks if c.id == row["healthMonitorUuid"]), None)
        if check is None:
            raise no_such_uuid(row["healthMonitorUuid"])
        if (row["backendProtocol"], row["backendPort"]) != (check.protocol.upper(), check.port):
            raise refusal("The protocol and port of a health monitor must be those of its pool.")
        _set_monitor(account, pool, check, row)


def update_l7_pool(
    account: Account, pool: Pool, fields: Fields, monitor: Fields, affinity: Fields | None = None
) -> None:
    _set_monitor(account, pool, pool.checks[0], monitor)
    pool.name = fields.get("name", pool.name)
    pool.details["algorithm"] = fields.get("loadBalancingAlgorithm", "ROUNDROBIN")
    pool.details["affinity"] = (affinity or {}).get("type")


# Each takes the pool that its first parameter names, then the other parameters.
BY_CALL: dict[str, Callable[..., None]] = {
    "Member/addLoadBalancerMembers": add_members,
    "Member/updateLoadBalancerMembers": update_members,
    "Member/deleteLoadBalancerMembers": delete_members,
    "HealthMonitor/updateLoadBalancerHealthMonitors": update_monitors,
    "L7Member/addL7PoolMembers": add_members,
    "L7Member/updateL7PoolMembers": update_members,
    "L7Member/deleteL7PoolMembers": delete_members,
    "L7Pool/updateL7Pool": update_l7_pool,
}


def _set_monitor(account: Account, pool: Pool, check: Check, row: Fields) -> None:
    interval = _whole(row, "interval", 2, 60)
    timeout = _whole(row, "timeout", 1, interval - 1)
    retries = _whole(row, "maxRetries", 1, 10)
    path = None if check.protocol == "tcp" else row.get("urlPath") or "/"
    if path is not None and (not path.startswith("/") or len(path) > 250):
        raise refusal("urlPath must start with / and have at most 250 characters.")
    # Probes that are due belong to the old settings. Only this pool has the check.
    for member in pool.members:
        account.tally(member, check)
    check.interval, check.timeout, check.retries, check.path = interval, timeout, retries, path


def _member(pool: Pool, uuid: str) -> Member:
    for member in pool.members:
        if member.id == uuid:
            return member
    raise no_such_uuid(uuid)


def _weight(row: Fields) -> int:
    return _whole(row, "weight", 0, 100)


def _whole(row: Fields, name: str, least: int, most: int) -> int:
    value = row.get(name)
    if type(value) is not int or not least <= value <= most:
        raise refusal(f"The allowed {name} value is {least}-{most}.")
    return value
