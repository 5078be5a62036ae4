import json

import msgspec
from starlette.responses import JSONResponse

from lbctl.polling import patiently
from lbctl.providers.scaleway import Settings
from lbctl.providers.settings import Wiring

DENIED = {"type": "permissions_denied", "message": "insufficient permissions"}


class Driver:
    """One process's adapter, called without `await` on the terminal's virtual clock."""

    def __init__(self, terminal, transport=None, **keys):
        self._run = terminal.loop.run_until_complete
        settings = terminal.contexts["scaleway"] | keys
        del settings["provider"]
        wiring = Wiring("scaleway", 300, transport or terminal.network)
        self.provider = msgspec.convert(settings, Settings).connect(wiring)

    def __getattr__(self, name):
        return lambda *arguments: self._run(getattr(self.provider, name)(*arguments))

    def finish(self, name, *arguments):
        """Call until it returns, as the engine does with `clone` and `delete`."""
        return self._run(patiently(lambda: getattr(self.provider, name)(*arguments), 300))

    def only_balancer(self):
        (ref,) = self.balancers()
        return self.read(ref)


def answer_with(cloud, fragment, response, method="GET"):
    """From now on, every such call whose path holds the fragment gets this response."""

    def intercept(call, answer):
        hit = call.request.method == method and fragment in call.request.url.path
        return response if hit else answer()

    cloud.interceptors.append(intercept)


def deny(cloud, fragment):
    answer_with(cloud, fragment, JSONResponse(DENIED, 403))


def edit_replies(cloud, suffix, change):
    """Have `change` alter, in place, the JSON of each reply to a GET of a path with this ending."""

    def intercept(call, answer):
        response = answer()
        if call.is_write or not call.request.url.path.endswith(suffix):
            return response
        body = json.loads(response.body)
        change(body)
        total = {k: v for k, v in response.headers.items() if k == "x-total-count"}
        return JSONResponse(body, response.status_code, total)

    cloud.interceptors.append(intercept)


def report_health(cloud, address, state, result):
    def change(body):
        for row in body["backend_servers_stats"]:
            if row["ip"] == address:
                row.update(server_state=state, last_health_check_status=result)

    edit_replies(cloud, "/backend-stats", change)


def writes(cloud):
    """Each write as its method and the last part of its path."""
    return [f"{c.request.method} {c.request.url.path.rpartition('/')[2]}" for c in cloud.writes]


def named(cloud, name):
    return [server for server in cloud.servers.values() if server.name == name]


def members(result):
    """The members in the JSON of `list`, by address."""
    pools = (pool for lb in result.json["load_balancers"] for pool in lb["pools"])
    return {member["address"]: member for pool in pools for member in pool["members"]}
