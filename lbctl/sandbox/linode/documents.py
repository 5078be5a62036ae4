"""A Linode and its parts, as the API shows them."""

from lbctl.sandbox.linode.account import TYPES, Event, part_id
from lbctl.sandbox.linode.wire import DATES, STAMP, Json
from lbctl.sandbox.state import Server


def linode(server: Server, status: str) -> Json:
    details, addresses = server.details, server.addresses
    return DATES | {
        "id": int(server.id),
        "label": server.name,
        "status": status,
        "type": details["type"],
        "region": details["region"],
        "image": "linode/debian12",
        "ipv4": [addresses[kind] for kind in ("public", "private") if kind in addresses],
        "ipv6": f"{addresses['ipv6']}/128",
        "specs": {"disk": TYPES[details["type"]][0]},
        "backups": {"enabled": bool(details.get("backups"))},
        "tags": server.tags,
        "has_user_data": bool(details.get("user_data")),
        "placement_group": details.get("placement_group"),
        "lke_cluster_id": details.get("lke_cluster_id"),
        "interface_generation": "linode" if details.get("linode_interfaces") else "legacy_config",
        "locks": details.get("locks", []),
    }


def entity(server: Server) -> Json:
    url = f"/v4/linode/instances/{server.id}"
    return {"id": int(server.id), "type": "linode", "label": server.name, "url": url}


def ips(server: Server) -> Json:
    def of(kind: str) -> list[Json]:
        shared = {"linode_id": int(server.id), "region": server.details["region"]}
        address = server.addresses.get(kind)
        return [shared | {"address": address, "public": kind != "private"}] if address else []

    vpc = [vpc_address(server)] if "vpc" in server.addresses else []
    return {
        "ipv4": {
            "public": of("public"),
            "private": of("private"),
            "shared": [],
            "reserved": [],
            "vpc": vpc,
        },
        "ipv6": {"slaac": of("ipv6")[0], "global": []},
    }


def vpc_address(server: Server) -> Json:
    return {
        "address": server.addresses["vpc"],
        "address_range": None,
        "vpc_id": server.details["subnet"] + 1_000_000,
        "subnet_id": server.details["subnet"],
        "region": server.details["region"],
        "linode_id": int(server.id),
        "active": server.running,
    }


def disks(server: Server) -> list[Json]:
    return [
        DATES | {"id": part_id(server, i), "label": f"disk-{i}", "status": "ready", "size": size}
        for i, size in enumerate(server.details["disks"])
    ]


def profiles(server: Server) -> list[Json]:
    details = server.details
    devices = [{"disk_id": disk["id"], "volume_id": None} for disk in disks(server)[:2]]
    devices += [{"volume_id": id} for id in details.get("volumes", ())]
    return [
        {
            "id": part_id(server, index),
            "label": label,
            "devices": {f"sd{slot}": d for slot, d in zip("abcdefgh", devices, strict=False)},
            "helpers": {"network": not details.get("manual_network")},
        }
        for index, label in enumerate(details["profiles"])
    ]


def event(job: Event, now: float) -> Json:
    over = now >= job.end
    return {
        "id": job.id,
        "created": STAMP,
        "action": job.action,
        "status": job.outcome if over else "started",
        "percent_complete": 100 if over else int(100 * (now - job.start) / (job.end - job.start)),
        "entity": entity(job.server),
        "secondary_entity": job.secondary,
    }
