import json

from lbctl.core.model import State
from lbctl.core.provider import Add, CloneOrder


def addition(pool, endpoint, **fields):
    defaults = {"name": "new", "port": 80, "weight": None, "state": State.ACTIVE}
    return Add(pool=pool, endpoint=endpoint, **defaults | fields)


def order(source, **fields):
    return CloneOrder(source=source, **{"name": "web-9", "type": None, "token": "one"} | fields)


def sent(cloud):
    """Each write's method and body."""
    return [(call.request.method, json.loads(call.body or "{}")) for call in cloud.writes]


def nodes(pool):
    return sorted((m.address, m.port, m.weight, m.state) for m in pool.members)
