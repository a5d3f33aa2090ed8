"""A connection that cannot be held for ever, and that gives way when there are too many.

uvicorn alone has no limit on the time or the size of headers, and waits for every body to stop.
"""

import asyncio
import sys
from functools import cache
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .limits import HEAD_BYTES, HEAD_SECONDS, SLOW_SECONDS

MOST_CONNECTIONS = 8192
BACKLOG = 2048  # connections that the system holds, all of which may be accepted at once
MACOS_OPEN_FILES = 10_240  # its OPEN_MAX. It may refuse more, though it reports no hard limit.


@cache
def most_connections() -> int:
    """Raise the limit on open files, which is often 1,024, and return how many may be sockets."""
    wanted = allowed = MOST_CONNECTIONS + 2 * BACKLOG
    if sys.platform != "win32":  # which has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = MACOS_OPEN_FILES if sys.platform == "darwin" else wanted
        if 0 <= soft < wanted:
            allowed = max(soft, min(hard, most) if hard >= 0 else most)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed * MOST_CONNECTIONS // wanted


class Connection(HttpToolsProtocol):
    """Each request's scope gains "hang_up", which closes it at once."""

    # Those that wait for their client to finish a request, the longest first.
    _waiting: ClassVar[dict["Connection", None]] = {}
    _timer: asyncio.TimerHandle | None = None
    _head_bytes = 0  # of headers or trailers, since the last byte of a body
    _has_read = True  # whether the client has made room for more of its reply, since the last look

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if len(self.connections) > most_connections() and self._waiting:
            next(iter(self._waiting)).hang_up()
        self._waiting[self] = None
        self._close_in(HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.pop(self, None)
        self._close_in(None)
        super().connection_lost(exc)

    def hang_up(self) -> None:
        self._waiting.pop(self, None)
        self.transport.abort()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > HEAD_BYTES:
            self.send_400_response(f"The headers are past the limit of {HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["hang_up"] = self.hang_up  # type: ignore[typeddict-unknown-key]
        if self.cycle and self.cycle.response_complete:
            self._close_in(HEAD_SECONDS)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._close_in(None)  # the queue times the body
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.cycle.response_complete:
            self._waiting.pop(self, None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete and not self.transport.is_closing():
            self._waiting.pop(self, None)
            self._waiting[self] = None
            self._close_in(self.timeout_keep_alive)  # uvicorn's own timer ends at any byte

    def shutdown(self) -> None:
        """Finish a request that has arrived, for as long as its client keeps reading."""
        if self in self._waiting or (self.cycle and self.cycle.more_body and not self.pipeline):
            self.transport.close()
        else:
            super().shutdown()
        self._leave_if_unread(0)

    def resume_writing(self) -> None:
        self._has_read = True
        super().resume_writing()

    def _leave_if_unread(self, unread_before: int) -> None:
        unread, has_read = self.transport.get_write_buffer_size(), self._has_read
        self._has_read = False
        if 0 < unread_before <= unread and not has_read:
            self.hang_up()
        elif self in self.connections:
            self.loop.call_later(SLOW_SECONDS, self._leave_if_unread, unread)

    def _close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self.loop.call_later(seconds, self.hang_up)
