"""What every request passes first: the key, the queue and the size of its body. Also the log."""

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
from .limits import BODY_SECONDS, QUEUED_BODIES, VIEWS, Limits, RefusalError, client_left
from .metrics import Metrics

REPLY_PART = 2**16
BUSY = "The queue is full. Try again shortly."
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, HEADERS.get(status, headers))


def log_failure(error: BaseException) -> str:
    """Says where, and not what: an exception's message may quote a user's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s at:\n%s", type(error).__name__, frames)
    return "The model failed on this request. The server's log says where."


class Work(NamedTuple):
    """A route that runs a model. The gate calls it directly: FastAPI's layers would add half again
    to the event loop's work, on cores that the model needs."""

    handler: Callable[[Request], Awaitable[Response]]
    model: str
    task: str


@dataclass(eq=False, repr=False)
class Gate:
    app: ASGIApp
    routes: Mapping[str, Work]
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
        work = self.routes.get(scope["path"]) if scope["method"] == "POST" else None
        start, status = time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await in_parts(send, message)

        try:
            if self.api_key and (work or scope["path"] not in self.public):
                check_key(Headers(scope=scope), self.api_key)
            if work:
                await self._queued(work, scope, receive, noting)
            else:
                await self.app(scope, receive, noting)
        except Exception as error:
            refused = error.args if isinstance(error, RefusalError) else (500, log_failure(error))
            if not status:
                await error_reply(*refused)(scope, receive, noting)
        if work:
            labels, seconds = (work.model, work.task), time.perf_counter() - start
            self.metrics.requests.labels(*labels, status).inc()
            if status == 200:
                self.metrics.seconds.labels(*labels).observe(seconds)
            if self.access_log:
                logger.info("%s %s: %d in %.3f s", *labels, status, seconds)

    async def _queued(self, work: Work, scope: Scope, receive: Receive, send: Send) -> None:
        """A request holds its place from before its body is read until its reply has been sent."""
        most, is_view = self.limits.body_bytes, work.task == "view"
        too_large = f"The body is past the limit of {most:,} bytes. Divide it."
        if int(Headers(scope=scope).get("content-length", 0)) > most:
            raise RefusalError(413, too_large)
        if self._requests >= self.limits.queue or (is_view and self._views >= VIEWS):
            raise RefusalError(429, BUSY)
        self._requests, self._views = self._requests + 1, self._views + is_view
        body = bytearray()
        try:
            deadline, more = asyncio.get_running_loop().time() + BODY_SECONDS, True
            while more:
                message = await next_part(receive, deadline)
                part, more = message.get("body", b""), message.get("more_body", False)
                body += part
                self._bytes += len(part)
                if len(body) > most:
                    raise RefusalError(413, too_large)
                if self._bytes > QUEUED_BODIES * most:
                    raise RefusalError(429, BUSY)
            reply = await work.handler(Request({**scope, "content": body}, receive))
            await reply(scope, receive, send)
        finally:
            self._requests, self._views = self._requests - 1, self._views - is_view
            self._bytes -= len(body)


def check_key(headers: Headers, key: str) -> None:
    scheme, _, sent = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(sent.strip().encode(), key.encode()):
        raise RefusalError(401, "Send the server's API key, as Authorization: Bearer KEY.")


async def in_parts(send: Send, message: Message) -> None:
    """Each part waits for the client to read, so an unread reply keeps its place in the queue."""
    if len(body := message.get("body", b"")) > REPLY_PART:
        for start in range(0, len(body), REPLY_PART):
            await send({**message, "body": body[start : start + REPLY_PART], "more_body": True})
        message = {**message, "body": b""}
    await send(message)


async def next_part(receive: Receive, deadline: float) -> Message:
    try:
        async with asyncio.timeout_at(deadline):
            message = await receive()
    except TimeoutError:
        raise RefusalError(408, f"The body took over {BODY_SECONDS} seconds to arrive.") from None
    if message["type"] == "http.disconnect":
        raise client_left()
    return message
