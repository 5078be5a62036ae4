import inspect
import json

from lbctl.core.model import State
from lbctl.core.provider import Add, CloneOrder
from lbctl.polling import patiently
from lbctl.providers.linode import Settings
from lbctl.providers.settings import Wiring


class Adapter:
    """The provider, with each call run to its end."""

    def __init__(self, loop, transport, **keys):
        self.loop = loop
        self.provider = Settings(**keys).connect(Wiring("linode", transport=transport))

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(self.provider, name)(*arguments)
            return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result

        return call

    def only_balancer(self):
        [ref] = self.balancers()
        return self.read(ref)

    def finish_clone(self, order, user_data=None):
        cloning = patiently(lambda: self.provider.clone(order, user_data), 600)
        return self.loop.run_until_complete(cloning)


def addition(pool, endpoint, **fields):
    defaults = {"name": "new", "port": 80, "weight": None, "state": State.ACTIVE}
    return Add(pool=pool, endpoint=endpoint, **defaults | fields)


def order(source, **fields):
    return CloneOrder(source=source, **{"name": "web-9", "type": None, "token": "one"} | fields)


def named(cloud, name):
    [server] = [server for server in cloud.servers.values() if server.name == name]
    return server


def sent(cloud):
    """Each write's method and body."""
    return [(call.request.method, json.loads(call.body or "{}")) for call in cloud.writes]


def nodes(pool):
    return sorted((m.address, m.port, m.weight, m.state) for m in pool.members)


def before(cloud, method, action, ending=""):
    """Have something happen just ahead of the next such call."""
    pending = [action]

    def intercept(call, answer):
        if pending and call.request.method == method and call.request.url.path.endswith(ending):
            pending.pop()()
        return answer()

    cloud.interceptors.append(intercept)
