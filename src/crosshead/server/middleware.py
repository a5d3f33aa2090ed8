"""ASGI middleware: checks the API key, queues each request for a model, and logs it."""

import hmac
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import logger
from .limits import RequestError
from .metrics import Metrics
from .queue import Queue
from .refusals import Shape, error_reply, hub_error, refusal, shape_at
from .settings import Settings

CHUNK_BYTES = 2**16
Handler = Callable[[Request], Awaitable[Response]]


class ModelRoute(NamedTuple):
    """A route that runs a model. It is called directly: FastAPI's layers would add half again
    to the event loop's work, on cores that the model needs.

    The handler finds the body in the scope's "content". If it chooses the model, it sets "model".
    """

    handler: Handler
    model: str
    task: str
    shape: Shape = hub_error


@dataclass(eq=False, repr=False)
class Admission:
    app: ASGIApp
    routes: Mapping[str, ModelRoute]
    public: Collection[str]  # the paths that need no key
    settings: Settings
    metrics: Metrics

    def __post_init__(self) -> None:
        self._queue = Queue(self.settings.limits)
        self.metrics.queue.set_function(self._queue.__len__)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path, prefix = scope["path"], self.settings.path_prefix
        if f"{path}/".startswith(f"{prefix}/"):
            path = path.removeprefix(prefix) or "/"
        scope = {**scope, "path": path}
        route = self.routes.get(path) if scope["method"] == "POST" else None
        start, status = time.perf_counter(), 0

        async def send_reply(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send_chunks(send, message)

        try:
            if self.settings.api_key and (route or path not in self.public):
                check_key(Headers(scope=scope), self.settings.api_key)
            if route:
                await self._queued(route, scope, receive, send_reply)
            else:
                await self.app(scope, receive, send_reply)
        except Exception as error:
            reply = error_reply(route.shape if route else shape_at(path), refusal(error))
            if not status:
                await reply(scope, receive, send_reply)
        if route:
            labels = scope.get("model", route.model), route.task
            seconds = time.perf_counter() - start
            self.metrics.requests.labels(*labels, status).inc()
            if status == 200:
                self.metrics.seconds.labels(*labels).observe(seconds)
            if self.settings.access_log:
                logger.info("%s %s: %d in %.3f s", *labels, status, seconds)

    async def _queued(self, route: ModelRoute, scope: Scope, receive: Receive, send: Send) -> None:
        is_view, stated = route.task == "view", int(Headers(scope=scope).get("content-length", 0))
        scope["content"] = await self._queue.body(receive, stated, is_view)
        with self._queue.place(len(scope["content"]), is_view, scope["hang_up"]) as place:
            reply = await route.handler(Request(scope, receive))
            await reply(scope, receive, partial(place.send, send))


def check_key(headers: Headers, key: str) -> None:
    scheme, _, sent = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(sent.strip().encode(), key.encode()):
        raise RequestError(401, "Send the server's API key, as Authorization: Bearer KEY.")


async def send_chunks(send: Send, message: Message) -> None:
    """Send a reply in chunks, so that one which is unread waits, and is not copied to a buffer."""
    if len(body := message.get("body", b"")) > CHUNK_BYTES:
        for start in range(0, len(body), CHUNK_BYTES):
            await send({**message, "body": body[start : start + CHUNK_BYTES], "more_body": True})
        message = {**message, "body": b""}
    await send(message)
