"""What goes wrong in the provider's API: an interceptor at the emulator."""

from collections import defaultdict

STALEST = 3.5  # seconds; with a request's time on the wire, less than any adapter's `read_lag`


class Faults:
    def __init__(self, world, schedule):
        self._world, self._cloud = world, world.cloud
        self._stale = schedule.stale
        self._due = {True: [], False: []}  # kinds, for the next writes and the next reads
        self._replies = defaultdict(list)  # by request, each with its time
        for fault in schedule.faults:
            due = self._due[fault.on_writes]
            world.at(fault.at, lambda due=due, f=fault: due.extend([f.kind] * f.times))

    def __call__(self, call, answer):
        due = self._due[call.is_write]
        if not due:
            return answer() if call.is_write or not self._stale else self._maybe_stale(call, answer)
        kind = due.pop(0)
        self._world.strike(kind, "" if call.is_write else "(a read)")
        match kind:
            case "lost-reply":
                call.request.scope["reply lost"] = True
                return answer()
            case "late-error":
                answer()
                return self._cloud.trouble("server-error")
            case "no-effect":
                return self._without_effect(answer)
        return self._cloud.trouble(kind)

    def _maybe_stale(self, call, answer):
        scope, dice = call.request.scope, self._world.dice
        key = (
            scope["path"],
            scope["query_string"],
            call.body,
            call.request.headers.get("x-filter"),
        )
        recent = self._replies[key] = [r for r in self._replies[key] if r[0] > call.at - STALEST]
        if recent and dice.random() < self._stale:
            self._world.struck["stale-read"] += 1
            return dice.choice(recent)[1]
        response = answer()
        if response.status_code < 300:
            recent.append((call.at, response))
        return response

    def _without_effect(self, answer):
        pools, servers = self._world.pools, set(self._cloud.servers)
        members = {pool: list(pool.members) for pool in pools}
        parts = [part for pool in pools for part in (*pool.members, *pool.checks)]
        saved = [vars(part) | {"details": dict(part.details)} for part in parts]
        response = answer()
        if servers == set(self._cloud.servers):
            for pool in pools:
                pool.members[:] = members[pool]
            for part, fields in zip(parts, saved, strict=True):
                vars(part).update(fields)
        return response
