"""Telling a stale reading by its not showing what this run has just written."""

from collections import defaultdict

from lbctl.core.model import Balancer
from lbctl.core.provider import Add, Edit, SetCheck
from lbctl.engine.intents import Intent
from lbctl.polling import now


class RecentWrites:
    def __init__(self, read_lag: float) -> None:
        self._read_lag = read_lag
        self._by_balancer: dict[str, dict[object, tuple[float, Intent]]] = defaultdict(dict)

    def expect(self, intent: Intent, edit: Edit) -> None:
        self._by_balancer[intent.pool.balancer.id][_subject(edit)] = (now(), intent)

    def forget(self, edit: Edit) -> None:
        """An edit that is about to go out overtakes the last one of the same subject."""
        self._by_balancer[edit.pool.ref.balancer.id].pop(_subject(edit), None)

    def show_in(self, balancer: Balancer) -> bool:
        since = now() - self._read_lag
        writes = self._by_balancer[balancer.ref.id].values()
        return all(intent.is_met(balancer) for at, intent in writes if at > since)


def _subject(edit: Edit) -> object:
    if isinstance(edit, SetCheck):
        return edit.before.id
    seat = edit if isinstance(edit, Add) else edit.member
    return edit.pool.ref.id, seat.endpoint.key, seat.port
