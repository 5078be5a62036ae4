"""The output of `terraform show -json`. It holds secrets, so no error may quote from it."""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct

from lbctl.core.errors import BadInput

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 200

Values = dict[str, Any]

_HOW = "Run: terraform plan -out=tfplan && terraform show -json tfplan > plan.json"
_LOG = "is the log of `terraform plan -json`, which lacks the resources' attributes"
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"


class Change(Struct, frozen=True):
    actions: tuple[Literal["no-op", "create", "read", "update", "delete", "forget"], ...]
    before: Values | None = None
    after: Values | None = None  # lacks what is not known until apply
    after_unknown: Values | bool | None = None

    def is_unknown(self, attribute: str) -> bool:
        marks = self.after_unknown
        return (marks.get(attribute) if isinstance(marks, dict) else marks) is True

    def alters(self, attribute: str) -> bool:
        # Providers spell "not set" as null, "" and [], and move between them.
        before, after = ((side or {}).get(attribute) or None for side in (self.before, self.after))
        return before != after or self.is_unknown(attribute)


class Resource(Struct, frozen=True):
    address: str
    type: str
    change: Change
    mode: Literal["managed", "data", "ephemeral"] = "managed"
    deposed: str | None = None
    action_reason: str | None = None
    provider_name: str = ""

    @property
    def key(self) -> tuple[str, str | None]:
        return self.address, self.deposed

    @property
    def creates(self) -> bool:
        return "create" in self.change.actions

    @property
    def updates(self) -> bool:
        return "update" in self.change.actions

    @property
    def deletes(self) -> bool:
        return "delete" in self.change.actions

    @property
    def before(self) -> Values:
        return self.change.before or {}

    @property
    def after(self) -> Values:
        return self.change.after or {}

    def __str__(self) -> str:
        """All of a resource that may be printed."""
        return f"{self.address} (deposed)" if self.deposed else self.address


class Plan(Struct, frozen=True):
    resource_changes: tuple[Resource, ...] | None = None
    errored: bool = False
    complete: bool = True


class _Unusable(Exception):
    """Ends a sentence that starts with the file's name."""


def parse_plan(data: bytes, source: str) -> Plan:
    if len(data) > MAX_BYTES:
        raise BadInput(
            f"{source} is larger than {MAX_BYTES >> 20} MiB.", "Plan less at once, with -target."
        )
    try:
        return _plan(_document(data))
    except _Unusable as reason:
        raise BadInput(f"{source} {reason}.", _HOW) from None


def _document(data: bytes) -> object:
    if data.startswith(b"PK"):
        raise _Unusable("is a binary plan, which only Terraform can read")
    try:
        document = json.loads(data)
    except RecursionError:
        raise _Unusable(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise _Unusable("is empty") from None
        if '"@level"' in error.doc[: error.pos]:
            raise _Unusable(_LOG) from None
        raise _Unusable(f"is not JSON (line {error.lineno}, column {error.colno})") from None
    except ValueError:
        raise _Unusable("is not JSON in UTF-8 or UTF-16") from None
    if _is_too_deep(document):
        raise _Unusable(_TOO_DEEP)
    return document


def _is_too_deep(document: object) -> bool:
    level: list[Any] = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_DEPTH):
        inside = (v for each in level for v in (each.values() if type(each) is dict else each))
        level = [value for value in inside if type(value) in (dict, list)]
    return bool(level)


def _plan(document: object) -> Plan:
    fields = document if isinstance(document, dict) else {}
    if "@level" in fields:
        raise _Unusable(_LOG)
    if not fields.keys() & {"planned_values", "resource_changes", "errored"}:
        is_state = fields.keys() & {"values", "lineage"} or fields.keys() == {"format_version"}
        raise _Unusable("is Terraform's state, not a plan" if is_state else "is not a plan")
    if str(fields.get("format_version")).partition(".")[0] != "1":
        raise _Unusable("is not a plan in format 1.x, which Terraform 1.1 and later write")
    try:
        return msgspec.convert(fields, Plan)
    except msgspec.ValidationError as error:
        # Its message may quote a value; the path at the end names only this module's fields.
        _, found, path = str(error).rpartition(" - at `$.")
        where = f" at {path.rstrip('`')}" if found else ""
        raise _Unusable(f"has something that lbctl does not understand{where}") from None
