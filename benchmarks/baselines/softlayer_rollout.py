"""The rollout with IBM's SDK: one member a call, each write awaited before the next is sent."""

import json
import sys
import time

import SoftLayer

endpoint, username, key, path, addresses = sys.argv[1:]
client = SoftLayer.create_client_from_env(username, key, endpoint)
manager = SoftLayer.LoadBalancerManager(client)


def wait_until_active(lb):
    while True:
        found = manager.lbaas.getObject(id=lb["id"], mask="provisioningStatus")
        if found["provisioningStatus"] == "ACTIVE":
            return
        time.sleep(0.02)


for lb in manager.lbaas.getAllObjects(mask="id,uuid,name,listeners[defaultPool[healthMonitor]]"):
    for address in json.loads(addresses)[lb["name"]]:
        manager.add_lb_member(lb["uuid"], {"privateIpAddress": address, "weight": 50})
        wait_until_active(lb)
    pool = lb["listeners"][0]["defaultPool"]
    monitor = pool["healthMonitor"]
    change = {name: monitor[name] for name in ("interval", "timeout", "maxRetries")} | {
        "healthMonitorUuid": monitor["uuid"],
        "backendProtocol": pool["protocol"],
        "backendPort": pool["protocolPort"],
        "urlPath": path,
    }
    manager.update_lb_health_monitors(lb["uuid"], [change])
    wait_until_active(lb)
