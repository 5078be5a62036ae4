"""What a config's check and a node must look like for the API to accept them."""

import re
from ipaddress import ip_address

from lbctl.sandbox.emulator import Refusal
from lbctl.sandbox.linode.account import is_udp
from lbctl.sandbox.linode.wire import Json, error, require, require_range
from lbctl.sandbox.state import Balancer, MemberState, Pool

STATES: dict[str, MemberState] = {
    "accept": "active",
    "backup": "backup",
    "drain": "draining",
    "reject": "disabled",
}
MODES = {state: mode for mode, state in STATES.items()}
PROTOCOLS = {"none": "none", "connection": "tcp", "http": "http", "http_body": "http"}


def require_valid_check(config: Json) -> None:
    require(config["check"] in list(PROTOCOLS), "Not a valid check", "check")
    require_range(config["check_interval"], 2, 3600, "check_interval")
    require_range(config["check_timeout"], 1, 30, "check_timeout")
    require_range(config["check_attempts"], 1, 30, "check_attempts")
    longer = config["check_interval"] > config["check_timeout"]
    require(longer, "Must be greater than check_timeout", "check_interval")
    if config["check"].startswith("http"):
        path = str(config["check_path"])
        require(re.fullmatch(r"/[a-zA-Z0-9/%?&=.-]*", path), "Not a valid path", "check_path")


def require_valid_settings(pool: Pool, sent: Json) -> None:
    label = str(sent.get("label", "unchanged"))
    require(re.fullmatch(r"[a-zA-Z0-9._-]{3,32}", label), "Must be 3-32 characters", "label")
    require_range(sent.get("weight", 1), 1, 255, "weight")
    if "mode" in sent:
        require(sent["mode"] in list(STATES) and not is_udp(pool), "Not a valid mode", "mode")


def valid_address(balancer: Balancer, sent: Json) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[(.+)\]|([0-9.]+)):([0-9]{1,5})", str(sent.get("address")))
    try:
        address = ip_address(match[1] or match[2] if match else "")
    except ValueError:
        match = None
    if not match:
        raise Refusal(error(400, "Must be in address:port format", "address"))
    require_range(int(match[3]), 1, 65535, "address")
    details = balancer.details
    kind = "vpc" if "subnet_id" in sent else "ipv6" if address.version == 6 else "private"
    if kind == "private":
        require(str(address).startswith("192.168."), "Must begin with 192.168", "address")
        require(details.get("type") != "premium", "Premium takes no private address", "address")
    require(details["kind"] in (None, kind), "Does not match backend_connectivity", "address")
    require(sent.get("subnet_id") == details.get("subnet"), "Not a valid subnet", "subnet_id")
    return str(address), int(match[3])
