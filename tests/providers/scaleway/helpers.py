import json

from starlette.responses import JSONResponse

from tests.support.meddling import answer_with, to

DENIED = {"type": "permissions_denied", "message": "insufficient permissions"}


def deny(cloud, fragment):
    answer_with(cloud, JSONResponse(DENIED, 403), to(fragment))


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


def members(result):
    """The members in the JSON of `list`, by address."""
    return {member["address"]: member for member in result.members}
