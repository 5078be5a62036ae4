"""The wire between one process and the emulator."""

import asyncio
from contextlib import suppress

import httpx


class Network(httpx.AsyncBaseTransport):
    """A request takes effect as its reply arrives, even if its sender has died by then."""

    def __init__(self, world, process):
        self._world, self._process = world, process

    async def handle_async_request(self, request):
        world = self._world
        if self._process.is_dead:
            raise asyncio.CancelledError
        content, due = await request.aread(), world.clock.now + world.latency
        is_write = world.is_write(request, content)
        if is_write:
            world.write_sent(self._process)
        try:
            await asyncio.sleep(world.latency)
        except asyncio.CancelledError:
            if is_write and world.dice.random() < 0.7:
                world.clock.after(due - world.clock.now, lambda: self._deliver(request, content))
            raise
        scope, start, body = self._deliver(request, content)
        if scope.get("reply lost"):
            raise httpx.ReadTimeout("timed out")
        return httpx.Response(
            start["status"], headers=start["headers"], stream=httpx.ByteStream(body["body"])
        )

    def _deliver(self, request, content):
        """Call the emulator's ASGI router, which never has to wait for anything."""
        url, messages = request.url, []
        scope = {
            "type": "http",
            "method": request.method,
            "scheme": "http",
            "server": (url.host, url.port),
            "path": url.path,
            "query_string": url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "process": self._process,
        }

        async def receive():
            return {"type": "http.request", "body": content}

        async def send(message):
            messages.append(message)

        with suppress(StopIteration):
            self._world.cloud.app.router(scope, receive, send).send(None)
        return scope, *messages
