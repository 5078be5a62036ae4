"""Getting between lbctl and an emulator. Each `when` is a test of a call."""

from starlette.responses import Response


def to(path="", method=None):
    """The calls whose path holds this text."""
    return lambda call: path in call.request.url.path and method in (None, call.request.method)


def writing(call):
    return call.is_write


def before(cloud, when, action):
    """Have something happen just ahead of the next such call. A reply from it stands in."""
    pending = [action]

    def intercept(call, answer):
        reply = pending.pop()() if pending and when(call) else None
        return reply if isinstance(reply, Response) else answer()

    cloud.interceptors.append(intercept)


def answer_with(cloud, response, when=lambda call: True):
    """Give every such call this reply."""
    cloud.interceptors.append(lambda call, answer: response if when(call) else answer())


def outage(cloud, when):
    """Fail every such call in the cloud's own way, until the returned function is called."""

    def intercept(call, answer):
        return cloud.trouble("server-error") if when(call) else answer()

    cloud.interceptors.append(intercept)
    return lambda: cloud.interceptors.remove(intercept)
