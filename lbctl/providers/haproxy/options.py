"""The options of a new server, which HAProxy does not take from `default-server`."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from lbctl.core.errors import BadInput
from lbctl.core.model import State
from lbctl.core.provider import Add
from lbctl.core.text import canonical_ip, suggestion
from lbctl.providers.haproxy.api import WORD
from lbctl.providers.haproxy.wire import Backend, Server, Snapshot, shared

DEFAULT_INTERVAL = 2.0

_RESERVED = {
    "enabled": "it would send a new server traffic before its first check",
    "disabled": "lbctl decides when a new server enters rotation",
    "weight": "a new server takes its peers' weight, or --weight",
    "backup": "a new server is a backup only where it replaces one",
    "no-check": "a new server is checked wherever its peers are",
    "track": "a new server must pass a check of its own",
}
_TIME = re.compile(r"([0-9]{1,10})(us|ms|s|m|h|d|)")
_SECONDS = {"us": 1e-6, "ms": 1e-3, "": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}


class ServerOptions:
    """A context's `server_options`."""

    def __init__(self, table: Mapping[str, str | Sequence[str]]) -> None:
        self._words = {backend: _words(backend, options) for backend, options in table.items()}

    def checks(self, backend: Backend) -> bool:
        """Whether a new server gets a health check: it does unless all its peers go without."""
        peers = backend.servers.values()
        asked = "check" in self._words.get(backend.name, ())
        return asked or not peers or any(peer.checked for peer in peers)

    def interval(self, backend: Backend) -> float:
        """The time between checks. HAProxy does not tell it, so the context's word is taken."""
        return _interval(self._words.get(backend.name, [])) or DEFAULT_INTERVAL

    def for_new(self, edit: Add, snapshot: Snapshot) -> list[str]:
        """What the peers share, under what the context says, under what the server had before."""
        backend = snapshot.backends[edit.pool.ref.id]
        self._refuse_misspelling(backend.name, snapshot)
        words = self._words.get(backend.name, [])
        remembered = edit.extra.get("options", {})
        # One removed from maintenance did not show its `rise` and `fall`.
        keys = ("rise", "fall") if edit.extra else ("rise", "fall", "port", "maxconn")
        inherited = _shared_by(backend, keys)
        values = {key: value for key, value in inherited.items() if key not in words} | remembered
        if edit.weight is not None:
            values["weight"] = edit.weight
        flags = {
            "check": edit.extra.get("check", self.checks(backend)),
            "backup": edit.extra.get("backup") or State.BACKUP in (edit.state, edit.serves),
        }
        return [
            *(flag for flag, wanted in flags.items() if wanted and flag not in words),
            *_without(words, values),
            *(word for key, value in values.items() for word in (key, str(value))),
        ]

    def _refuse_misspelling(self, backend: str, snapshot: Snapshot) -> None:
        if backend in self._words:
            return
        for key in self._words:
            if key not in snapshot.backends and suggestion(key, [backend]):
                raise BadInput(
                    f"The context's server_options has {key!r}, which is not a backend.",
                    f"Did you mean {backend}? Correct the key or remove it.",
                )


def remember(server: Server) -> dict[str, Any]:
    """As much as HAProxy tells of what `for_new` needs to put a server back."""
    options = {key: value for key, value in _numbers(server).items() if value}
    address = {"addr": server.check_address} if canonical_ip(server.check_address) else {}
    return {
        "check": server.checked,
        "backup": server.backup,
        "ssl": server.ssl > 0,
        "options": options | address,
    }


def _numbers(server: Server) -> dict[str, int]:
    check = {"rise": server.rise, "fall": server.fall, "port": server.check_port}
    return (check if server.has_check else {}) | {"maxconn": server.maxconn}


def _shared_by(backend: Backend, keys: Sequence[str]) -> dict[str, int]:
    numbers = [_numbers(peer) for peer in backend.servers.values() if not peer.in_maintenance]
    values = {key: shared(peer[key] for peer in numbers if key in peer) for key in keys}
    return {key: value for key, value in values.items() if value}


def _without(words: Sequence[str], keys: Mapping[str, Any]) -> list[str]:
    """The words, less each of these keywords and the value that follows it."""
    pairs = pairwise(("", *words))
    return [word for before, word in pairs if word not in keys and before not in keys]


def _words(backend: str, options: str | Sequence[str]) -> list[str]:
    words = (options if isinstance(options, str) else " ".join(options)).split()
    where = f"The context's server_options for {backend!r}"
    for word in words:
        if not WORD.fullmatch(word):
            raise BadInput(
                f"{where} hold {word!r}, which cannot be sent to HAProxy safely.",
                'Write them as on a server line, without quotes or semicolons: "ssl maxconn 100".',
            )
        if reason := _RESERVED.get(word):
            raise BadInput(f"{where} hold `{word}`, but {reason}.", f"Remove `{word}`.")
    if "inter" in words and not _interval(words):
        raise BadInput(f"{where} give `inter` no time.", "Write it as `inter 500ms` or `inter 2s`.")
    return words


def _interval(words: Sequence[str]) -> float | None:
    following = dict(pairwise(words))
    time = _TIME.fullmatch(following.get("inter", ""))
    return int(time[1]) * _SECONDS[time[2]] if time else None
