"""From a job's events, on the models' thread, to a reply on the event loop."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from .jobs import Job
from .limits import RequestError, client_left
from .refusals import refusal
from .scheduler import Scheduler
from .streaming import NewToken

HEADER_WARNINGS, WARNING_LENGTH = 4, 160
HEADERS = ("Truncated", "Needs-Review", "Grounding", "Warnings")  # each after "Crosshead-"


class JobEvents:
    """Passes a job's events to the event loop, and cancels the job if the client disconnects."""

    def __init__(self, request: Request, scheduler: Scheduler) -> None:
        self._request, self._scheduler = request, scheduler
        self._events: asyncio.Queue[Any] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()

    def notify(self, event: Any) -> None:
        self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    def start(self, job: Job) -> None:
        self._job, self._watcher = job, asyncio.create_task(self._watch(job))
        self._scheduler.submit(job)

    async def results(self, job: Job) -> list[Any]:
        """Run a job that reports nothing but its end."""
        self.start(job)
        return (await self.next()).results

    async def next(self) -> Any:
        event = await self._events.get()
        if not isinstance(event, NewToken):
            self._watcher.cancel()
        if isinstance(event, Exception):
            raise refusal(event)
        return event

    def stream(
        self, lines: AsyncIterator[str], error_line: Callable[[RequestError], str]
    ) -> Response:
        """A reply of server-sent events, which ends the job when it ends."""

        async def sent() -> AsyncIterator[str]:
            try:
                async for line in lines:
                    yield f"{line}\n\n"
            except RequestError as error:
                yield f"{error_line(error)}\n\n"
            finally:
                self._job.done = True

        unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(sent(), media_type="text/event-stream", headers=unbuffered)

    async def _watch(self, job: Job) -> None:
        await self._request.receive()  # the body has been read, so only its leaving can follow
        job.done = True
        self._events.put_nowait(client_left())


def warning_headers(results: list[Any]) -> dict[str, str]:
    """Headers for `truncated` and `warnings`, which replies lack. ASCII JSON is safe in them."""
    headers = {"Crosshead-Truncated": "true"} if any(one.truncated for one in results) else {}
    if doubtful := [str(at) for at, one in enumerate(results) if getattr(one, "needs_review", 0)]:
        headers["Crosshead-Needs-Review"] = f"[{','.join(doubtful)}]"
    if groundings := [x for one in results if (x := getattr(one, "grounding", None)) is not None]:
        headers["Crosshead-Grounding"] = f"{min(groundings):.3f}"
    if warnings := list(dict.fromkeys(warning for one in results for warning in one.warnings)):
        shown = [one[:WARNING_LENGTH] for one in warnings[:HEADER_WARNINGS]]
        headers["Crosshead-Warnings"] = json.dumps(shown)
    return headers
