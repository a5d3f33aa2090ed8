"""The room for requests: bodies on their way, and the queue of those that have arrived.

A slow client never keeps another out. Where room is short, it is the one to lose its place.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from starlette.types import Message, Receive, Send

from .limits import (
    BODY_SECONDS,
    QUEUED_BODIES,
    SLOW_SECONDS,
    VIEWS,
    Limits,
    RequestError,
    client_left,
)

BUSY = "The queue is full. Try again shortly."
EXPECTED_SECONDS = 1  # for which a place is kept for the latest body that is on its way


@dataclass(eq=False)
class Arrival:
    deadline: asyncio.Timeout
    body: bytearray = field(default_factory=bytearray)
    began: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class Place:
    """A request's, from when its body has arrived until its reply has been sent."""

    size: int
    is_view: bool
    hang_up: Callable[[], None]
    _waited: float = 0.0  # for the client to read
    _since: float | None = None

    @property
    def is_slow(self) -> bool:
        if self._since is None:
            return False
        return self._waited + time.monotonic() - self._since > SLOW_SECONDS

    async def send(self, send: Send, message: Message) -> None:
        """Send part of the reply, and count the time that the client takes to make room for it."""
        self._since = time.monotonic()
        await send(message)
        self._waited, self._since = self._waited + time.monotonic() - self._since, None


class Queue:
    """Only the event loop uses it. Whatever finds no room gets a 429."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._most_bytes = limits, QUEUED_BODIES * limits.body_bytes
        self._places: set[Place] = set()
        self._arrivals: dict[Arrival, None] = {}  # the oldest first
        self._queued_bytes = self._arriving_bytes = 0

    def __len__(self) -> int:
        return len(self._places)

    async def body(self, receive: Receive, stated_size: int, is_view: bool) -> bytes:
        """Read a request's body, unless it is plain beforehand that it would be refused."""
        self._check_size(stated_size)
        latest = next(reversed(self._arrivals), None)
        is_expected = latest is not None and time.monotonic() < latest.began + EXPECTED_SECONDS
        self._make_room(0, is_view, kept=is_expected)
        arrival = Arrival(asyncio.timeout(BODY_SECONDS))
        self._arrivals[arrival], more = None, True
        try:
            async with arrival.deadline:
                while more and arrival in self._arrivals:
                    if (message := await receive())["type"] == "http.disconnect":
                        raise client_left()
                    more = message.get("more_body", False)
                    self._add(arrival, message.get("body", b""))
        except TimeoutError:
            if arrival in self._arrivals:
                late = f"The body took over {BODY_SECONDS} seconds to arrive."
                raise RequestError(408, late) from None
        finally:
            was_kept = arrival in self._arrivals
            body = bytes(arrival.body) if was_kept and not more else b""
            self._forget(arrival)
        if not was_kept:
            raise RequestError(429, BUSY)
        return body

    @contextmanager
    def place(self, size: int, is_view: bool, hang_up: Callable[[], None]) -> Iterator[Place]:
        self._make_room(size, is_view)
        self._places.add(place := Place(size, is_view, hang_up))
        self._queued_bytes += size
        try:
            yield place
        finally:
            self._leave(place)

    def _check_size(self, size: int) -> None:
        if size > (most := self._limits.body_bytes):
            raise RequestError(413, f"The body is past the limit of {most:,} bytes. Divide it.")

    def _add(self, arrival: Arrival, chunk: bytes) -> None:
        if arrival not in self._arrivals:
            return
        self._check_size(len(arrival.body) + len(chunk))
        arrival.body += chunk
        self._arriving_bytes += len(chunk)
        while self._arriving_bytes > self._most_bytes:
            oldest = next(one for one in self._arrivals if one.body)
            self._forget(oldest)
            if oldest is not arrival and not oldest.deadline.expired():
                oldest.deadline.reschedule(0)

    def _forget(self, arrival: Arrival) -> None:
        self._arrivals.pop(arrival, None)
        self._arriving_bytes -= len(arrival.body)
        arrival.body.clear()

    def _make_room(self, size: int, is_view: bool, kept: int = 0) -> None:
        while True:
            views = [one for one in self._places if one.is_view] if is_view else []
            is_full = len(self._places) + kept >= self._limits.queue
            if not (is_full or len(views) >= VIEWS or self._queued_bytes + size > self._most_bytes):
                return
            rivals = views if len(views) >= VIEWS else self._places
            if not (slow := next((one for one in rivals if one.is_slow), None)):
                raise RequestError(429, BUSY)
            slow.hang_up()
            self._leave(slow)

    def _leave(self, place: Place) -> None:
        if place in self._places:
            self._places.remove(place)
            self._queued_bytes -= place.size
