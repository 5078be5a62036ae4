import inspect
import json

from lbctl.providers.ibm_classic import Settings
from lbctl.providers.settings import Wiring


class Adapter:
    """The provider, with each call run to its end."""

    def __init__(self, lbctl, transport=None, **keys):
        context = {k: v for k, v in lbctl.contexts["ibm-classic"].items() if k != "provider"}
        wiring = Wiring("ibm-classic", transport=transport or lbctl.network)
        self.loop = lbctl.loop
        self.provider = Settings(**context | keys).connect(wiring)

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(self.provider, name)(*arguments)
            return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result

        return call

    def only_balancer(self):
        [ref] = self.balancers()
        return self.read(ref)


def method(call):
    return call.request.url.path.rpartition("/")[2].removesuffix(".json")


def sent(cloud):
    """Each write's method, and its parameters after the uuid."""
    return [(method(call), *json.loads(call.body)["parameters"][1:]) for call in cloud.writes]


def written(cloud):
    return [method(call) for call in cloud.writes]


def addresses(*servers):
    return sorted(server.address for server in servers)


def members(result, pool=0):
    """The members in the JSON of `list` or `health`, by instance name."""
    [balancer] = result.json["load_balancers"]
    return {m["instance"] or m["address"]: m for m in balancer["pools"][pool]["members"]}


def before(cloud, name, action):
    """Have something happen just ahead of the next call of a method."""
    pending = [action]

    def intercept(call, answer):
        if pending and method(call) == name:
            pending.pop()()
        return answer()

    cloud.interceptors.append(intercept)


def rewrite(cloud, name, change):
    """Pass every reply of a method through a function of its JSON."""

    def intercept(call, answer):
        response = answer()
        if method(call) == name:
            response.body = json.dumps(change(json.loads(response.body))).encode()
            response.headers["Content-Length"] = str(len(response.body))
        return response

    cloud.interceptors.append(intercept)
