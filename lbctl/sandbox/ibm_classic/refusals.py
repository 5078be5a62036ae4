"""SoftLayer's error replies, nearly all of which are HTTP 500."""

from starlette.responses import JSONResponse

from lbctl.sandbox.emulator import Refusal


def refusal(text: str, code: str = "Public", status: int = 500) -> Refusal:
    return Refusal(JSONResponse({"error": text, "code": f"SoftLayer_Exception_{code}"}, status))


def busy(uuid: str, state: str) -> Refusal:
    return refusal(
        f"Load balancer uuid={uuid} cannot be updated. The object is in state {state}.",
        "Network_LBaaS_ObjectInInvalidState",
    )


def throttled(limit: int) -> Refusal:
    return refusal(
        f"Rate limit of {limit} requests for every 1 second(s) exceeded.",
        "WebService_RateLimitExceeded",
    )


def no_such_uuid(uuid: object) -> Refusal:
    return refusal(f"Unable to find object with uuid of '{uuid}'.", "Network_LBaaS_ObjectNotFound")


def no_such_id(number: str) -> Refusal:
    return refusal(f"Unable to find object with id of '{number}'.", "ObjectNotFound", 404)
