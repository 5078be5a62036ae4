import inspect
import json

from lbctl.core.model import State
from lbctl.core.provider import Add
from lbctl.providers.azure import Settings
from lbctl.providers.settings import Wiring


class Adapter:
    """The provider, with each call run to its end."""

    def __init__(self, loop, transport, timeout=300, **keys):
        self.loop = loop
        self.provider = Settings(**keys).connect(Wiring("azure", timeout, transport))

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(self.provider, name)(*arguments)
            return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result

        return call

    def only_balancer(self):
        [ref] = self.balancers()
        return self.read(ref)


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


def members(result):
    balancers = result.json["load_balancers"]
    return [member for lb in balancers for pool in lb["pools"] for member in pool["members"]]


def before(cloud, method, action, containing=""):
    """Have something happen just ahead of the next such call. A reply from it stands in."""
    pending = [action]

    def intercept(call, answer):
        if pending and call.request.method == method and containing in call.request.url.path:
            reply = pending.pop()()
            if hasattr(reply, "status_code"):
                return reply
        return answer()

    cloud.interceptors.append(intercept)
