"""Azure's error replies."""

from starlette.responses import JSONResponse

from lbctl.sandbox.azure.resources import Json
from lbctl.sandbox.emulator import Refusal


def fault(code: str, message: str, detail: tuple[str, str] | None = None) -> Json:
    details = [{"code": detail[0], "message": detail[1]}] if detail else []
    return {"code": code, "message": message, "details": details}


def refusal(status: int, code: str, message: str, detail: tuple[str, str] | None = None) -> Refusal:
    return Refusal(JSONResponse({"error": fault(code, message, detail)}, status))


def not_found(id: str) -> Refusal:
    return refusal(404, "ResourceNotFound", f"The Resource '{id}' was not found.")


def missing_reference(id: str) -> Refusal:
    return refusal(400, "InvalidResourceReference", f"Referenced resource {id} was not found.")


def in_progress() -> Refusal:
    message = "Another operation on this or dependent resource is in progress."
    return refusal(409, "AnotherOperationInProgress", message)


def not_provisioned(id: str, state: str) -> Refusal:
    """A 429 that is not throttling."""
    detail = f"Resource {id} is not in Succeeded state. Resource is in {state} state."
    code = "ReferencedResourceNotProvisioned"
    return refusal(429, "RetryableError", "A retryable error occurred.", (code, detail))


def etag_mismatch(id: str) -> Refusal:
    detail = f"Etag provided in if-match header does not match etag of resource {id}."
    code = "PreconditionFailedEtagMismatch"
    return refusal(412, "PreconditionFailed", "Precondition failed.", (code, detail))


def throttled(seconds: int) -> Refusal:
    refused = refusal(429, "TooManyRequests", "The request is being throttled.")
    refused.response.headers["Retry-After"] = str(seconds)
    return refused
