"""What `lbctl list` shows, read in sequence with Scaleway's SDK in as few requests as it takes."""

import sys
from itertools import count

from scaleway import Client
from scaleway.instance.v1 import InstanceV1API
from scaleway.ipam.v1 import IpamV1API
from scaleway.lb.v1 import LbV1ZonedAPI

PAGE = 100

url, key, balancer_zones, instance_zones = sys.argv[1:]
client = Client(access_key="SCW" + "X" * 17, secret_key=key, api_url=url)
balancers, instances, ipam = LbV1ZonedAPI(client), InstanceV1API(client), IpamV1API(client)


def rows(call, field, size="page_size", **query):
    """The SDK's own `_all` helpers go on to an empty page, which would double most calls."""
    found = []
    for page in count(1):
        reply = call(page=page, **{size: PAGE}, **query)
        found += (new := getattr(reply, field))
        if len(new) < PAGE or len(found) == reply.total_count:
            break
    return found


servers = [
    server
    for zone in instance_zones.split()
    for server in rows(instances.list_servers, "servers", "per_page", zone=zone)
]
by_nic = {nic.id: server.name for server in servers for nic in server.private_nics}
names = {
    lease.address.partition("/")[0]: by_nic.get(lease.resource.id)
    for region in {server.zone.rpartition("-")[0] for server in servers}
    for lease in rows(ipam.list_i_ps, "ips", region=region)
}
for zone in balancer_zones.split():
    for lb in rows(balancers.list_lbs, "lbs", zone=zone):
        stats = rows(balancers.list_backend_stats, "backend_servers_stats", zone=zone, lb_id=lb.id)
        health = {(row.backend_id, row.ip): row.last_health_check_status for row in stats}
        for backend in rows(balancers.list_backends, "backends", zone=zone, lb_id=lb.id):
            for address in backend.pool:
                print(lb.name, backend.name, names[address], address, health[backend.id, address])
