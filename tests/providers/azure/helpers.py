import json

from lbctl.core.model import State
from lbctl.core.provider import Add


def addition(pool, endpoint, **fields):
    defaults = {"name": "new", "port": None, "weight": None, "state": State.ACTIVE}
    return Add(pool=pool, endpoint=endpoint, **defaults | fields)


def names(cloud, pool):
    return sorted(cloud.owner(address).name for address in pool.addresses)


def written(cloud):
    """The kind of resource that each write went to."""
    return [call.request.url.path.split("/")[-2] for call in cloud.writes]


def last_body(cloud):
    return json.loads(cloud.writes[-1].body)
