"""ASGI middleware: checks the API key, the queue and the body's size, and logs each request."""

import asyncio
import hmac
import time
import traceback
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import logger
from .limits import BODY_SECONDS, QUEUED_BODIES, VIEWS, Limits, RequestError, client_left
from .metrics import Metrics

CHUNK_BYTES = 2**16
BUSY = "The queue is full. Try again shortly."
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, HEADERS.get(status, headers))


def log_failure(error: BaseException) -> str:
    """Log the traceback without the exception's message, which may quote a user's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s at:\n%s", type(error).__name__, frames)
    return "The model failed on this request. The server's log says where."


class ModelRoute(NamedTuple):
    """A route that runs a model. It is called directly: FastAPI's layers would add half again
    to the event loop's work, on cores that the model needs."""

    handler: Callable[[Request], Awaitable[Response]]
    model: str
    task: str


@dataclass(eq=False, repr=False)
class Admission:
    app: ASGIApp
    routes: Mapping[str, ModelRoute]
    public: Collection[str]  # the paths that need no key
    limits: Limits
    metrics: Metrics
    api_key: str | None
    access_log: bool

    def __post_init__(self) -> None:
        self._requests = self._bytes = self._views = 0
        self.metrics.queue.set_function(lambda: self._requests)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        route = self.routes.get(scope["path"]) if scope["method"] == "POST" else None
        start, status = time.perf_counter(), 0

        async def send_reply(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send_chunks(send, message)

        try:
            if self.api_key and (route or scope["path"] not in self.public):
                check_key(Headers(scope=scope), self.api_key)
            if route:
                await self._queued(route, scope, receive, send_reply)
            else:
                await self.app(scope, receive, send_reply)
        except Exception as error:
            refused = error.args if isinstance(error, RequestError) else (500, log_failure(error))
            if not status:
                await error_reply(*refused)(scope, receive, send_reply)
        if route:
            labels, seconds = (route.model, route.task), time.perf_counter() - start
            self.metrics.requests.labels(*labels, status).inc()
            if status == 200:
                self.metrics.seconds.labels(*labels).observe(seconds)
            if self.access_log:
                logger.info("%s %s: %d in %.3f s", *labels, status, seconds)

    async def _queued(self, route: ModelRoute, scope: Scope, receive: Receive, send: Send) -> None:
        """A request holds its place from before its body is read until its reply has been sent."""
        most, is_view = self.limits.body_bytes, route.task == "view"
        too_large = f"The body is past the limit of {most:,} bytes. Divide it."
        if int(Headers(scope=scope).get("content-length", 0)) > most:
            raise RequestError(413, too_large)
        if self._requests >= self.limits.queue or (is_view and self._views >= VIEWS):
            raise RequestError(429, BUSY)
        self._requests, self._views = self._requests + 1, self._views + is_view
        body = bytearray()
        try:
            deadline, more = asyncio.get_running_loop().time() + BODY_SECONDS, True
            while more:
                message = await receive_chunk(receive, deadline)
                chunk, more = message.get("body", b""), message.get("more_body", False)
                body += chunk
                self._bytes += len(chunk)
                if len(body) > most:
                    raise RequestError(413, too_large)
                if self._bytes > QUEUED_BODIES * most:
                    raise RequestError(429, BUSY)
            reply = await route.handler(Request({**scope, "content": body}, receive))
            await reply(scope, receive, send)
        finally:
            self._requests, self._views = self._requests - 1, self._views - is_view
            self._bytes -= len(body)


def check_key(headers: Headers, key: str) -> None:
    scheme, _, sent = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(sent.strip().encode(), key.encode()):
        raise RequestError(401, "Send the server's API key, as Authorization: Bearer KEY.")


async def send_chunks(send: Send, message: Message) -> None:
    """Send a reply in chunks, so that an unread reply keeps its place in the queue."""
    if len(body := message.get("body", b"")) > CHUNK_BYTES:
        for start in range(0, len(body), CHUNK_BYTES):
            await send({**message, "body": body[start : start + CHUNK_BYTES], "more_body": True})
        message = {**message, "body": b""}
    await send(message)


async def receive_chunk(receive: Receive, deadline: float) -> Message:
    try:
        async with asyncio.timeout_at(deadline):
            message = await receive()
    except TimeoutError:
        raise RequestError(408, f"The body took over {BODY_SECONDS} seconds to arrive.") from None
    if message["type"] == "http.disconnect":
        raise client_left()
    return message
