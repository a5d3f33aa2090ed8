"""Turns a request's body into a job, and the job's events into a reply."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse

from ..declarations.classify import TEMPLATE
from ..declarations.generation import Generation
from ..errors import CrossheadError, OptionError
from ..tasks.generation_task import GenerationTask
from ..tasks.task import Task
from ..viewing.from_task import of_task
from ..viewing.view import observe
from .exchange import Exchange
from .jobs import Finished, Job, NewToken, StreamingJob, UnbatchedJob, request_error
from .limits import VIEW_NEW_TOKENS, VIEW_TOKENS, Limits, RequestError, client_left, require
from .middleware import log_failure
from .protocol import TextGeneration, exchange_for
from .scheduler import Scheduler

HEADER_WARNINGS, WARNING_LENGTH = 4, 160


class JobEvents:
    """Passes a job's events to the event loop, and cancels the job if the client disconnects."""

    def __init__(self, request: Request, scheduler: Scheduler) -> None:
        self._request, self._scheduler = request, scheduler
        self._events: asyncio.Queue[Any] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()

    def notify(self, event: Any) -> None:
        self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    def start(self, job: Job) -> None:
        self._watcher = asyncio.create_task(self._watch(job))
        self._scheduler.submit(job)

    async def next(self) -> Any:
        event = await self._events.get()
        if not isinstance(event, NewToken):
            self._watcher.cancel()
        if isinstance(event, RequestError):
            raise event
        if isinstance(event, Exception):
            raise RequestError(500, log_failure(event))
        return event

    async def _watch(self, job: Job) -> None:
        await self._request.receive()  # the body has been read, so only its leaving can follow
        job.done = True
        self._events.put_nowait(client_left())


@dataclass(frozen=True)
class Endpoint:
    task: Task[Any]
    scheduler: Scheduler
    limits: Limits

    async def predict(self, request: Request) -> Response:
        exchange, events = self._read(request), JobEvents(request, self.scheduler)
        if isinstance(exchange, TextGeneration) and exchange.needs_tokens:
            return await stream_tokens(exchange, events)
        events.start(Job(self.task, exchange.inputs, exchange.options, self.limits, events.notify))
        (results,) = await events.next()
        return JSONResponse(exchange.reply(results), headers=warning_headers(results))

    async def view(self, request: Request) -> Response:
        exchange, events = self._read(request), JobEvents(request, self.scheduler)
        require(not exchange.many, "inputs", "a view is of one input.")
        events.start(UnbatchedJob(self.task, partial(self._page, exchange), events.notify))
        return HTMLResponse((await events.next()).results[0])

    def _read(self, request: Request) -> Exchange:
        exchange = exchange_for(self.task.declaration)
        try:
            return exchange(request.scope["content"], self.task, self.limits)
        except CrossheadError as error:
            raise request_error(self.task, error, "parameters") from None

    def _page(self, exchange: Exchange) -> str:
        (text,), options = exchange.inputs, exchange.options
        # An entailment model reads the text beside one claim.
        if "labels" in options and getattr(self.task, "entailment_outputs", None):
            text = text, options.get("template", TEMPLATE).replace("{}", options["labels"][0])
        options = options if isinstance(self.task, GenerationTask) else {}
        longest = min(VIEW_NEW_TOKENS, self.limits.new_tokens)
        try:
            subject = of_task(self.task, text, None, VIEW_TOKENS, options, longest)
            return observe(subject, text).html()
        except CrossheadError as error:
            raise OptionError("{} The command crosshead view has more options.", error) from error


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


async def stream_tokens(exchange: TextGeneration, events: JobEvents) -> Response:
    job = StreamingJob(
        exchange.task, exchange.inputs, exchange.options, exchange.limits, events.notify
    )
    events.start(job)
    first = await events.next()  # before the reply begins, so that a refusal can have its status
    results: list[Generation] = []

    async def replies() -> AsyncIterator[dict[str, Any]]:
        event, index = first, 1
        while not isinstance(event, Finished):
            token = token_of(job, event)
            yield {"index": index, "token": token, "generated_text": None, "details": None}
            event, index = await events.next(), index + 1
        results.extend(event.results)
        token = token_of(job, job.last._replace(text=results[0].text[job.sent :]))
        stopped = "eos_token" if token["special"] else "stop_sequence"
        details = {
            "finish_reason": "length" if results[0].finish_reason == "length" else stopped,
            "generated_tokens": job.count,
            "input_length": job.prompt_tokens,
            "seed": exchange.options.get("seed"),
        }
        last = {"index": index, "token": token, "details": details} | exchange.reply(results)[0]
        # A stream's headers were sent before these were known.
        yield last | {"truncated": results[0].truncated, "warnings": results[0].warnings}

    async def lines() -> AsyncIterator[str]:
        try:
            async for event in replies():
                yield f"data:{json.dumps(event)}\n\n"
        except RequestError as error:
            yield f"data:{json.dumps({'error': error.message, 'error_type': 'generation'})}\n\n"
        finally:
            job.done = True

    if exchange.body.stream:
        unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(lines(), media_type="text/event-stream", headers=unbuffered)
    sent = [event async for event in replies()]
    details = sent[-1]["details"] | {"prefill": [], "tokens": [event["token"] for event in sent]}
    del details["input_length"]
    (reply,) = exchange.reply(results)
    return JSONResponse([reply | {"details": details}], headers=warning_headers(results))


def token_of(job: StreamingJob, token: NewToken) -> dict[str, Any]:
    special = token.id == job.task.tokenizer.special_id("eos")
    return {**token._asdict(), "special": special}
