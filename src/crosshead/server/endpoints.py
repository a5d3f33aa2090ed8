"""A task's own routes: turns a request's body into a job, and its results into a reply."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from ..declarations.classify import TEMPLATE
from ..errors import CrossheadError, OptionError
from ..tasks.generation_task import GenerationTask
from ..tasks.task import Task
from ..tasks.translate import Translator
from ..text.sentences import sentence_spans
from ..viewing.from_task import of_task
from ..viewing.subject import Subject
from ..viewing.view import observe
from .cutting import shortened
from .events import JobEvents, warning_headers
from .exchange import Exchange
from .generation import Streamable, stream_tokens
from .jobs import Job, UnbatchedJob
from .limits import (
    VIEW_EARLIER_CHARACTERS,
    VIEW_NEW_TOKENS,
    VIEW_OUTPUT_TOKENS,
    VIEW_REREAD_TOKENS,
    VIEW_SENTENCES,
    VIEW_TOKENS,
    Limits,
    RequestError,
    require,
)
from .protocol import exchange_for
from .refusals import Naming, request_error
from .scheduler import Scheduler

MARK_CHARACTERS = 20  # that take as many tokens as a template puts round a turn


@dataclass(frozen=True)
class Endpoint:
    task: Task[Any]
    scheduler: Scheduler
    limits: Limits

    async def predict(self, request: Request) -> Response:
        exchange, events = self._read(request, view=False), JobEvents(request, self.scheduler)
        if isinstance(exchange, Streamable) and exchange.needs_tokens:
            return await stream_tokens(exchange, events)
        given = self.task, exchange.inputs, exchange.options, self.limits
        results = await events.results(Job(*given, events.notify, exchange.planner))
        return JSONResponse(exchange.reply(results), headers=warning_headers(results))

    async def view(self, request: Request) -> Response:
        exchange, events = self._read(request, view=True), JobEvents(request, self.scheduler)
        require(not exchange.many, "inputs", "a view is of one input.")
        work = partial(self._page, exchange)
        naming = Naming(options="inputs")  # a view's errors are of its input, whatever they mention
        (page,) = await events.results(UnbatchedJob(self.task, work, events.notify, naming))
        return HTMLResponse(page)

    def _read(self, request: Request, view: bool) -> Exchange:
        exchange = exchange_for(self.task.declaration)
        try:
            return exchange(request.scope["content"], self.task, self.limits, view)
        except CrossheadError as error:
            raise request_error(self.task, error) from None
        except RequestError as error:
            if error.status == 422 and f"/{self.task.name}" not in request.scope["path"]:
                error.message += f" This URL runs {self.task.name}; GET /models lists the others."
            raise

    def _page(self, exchange: Exchange) -> str:
        task, (text,), options = self.task, exchange.inputs, exchange.options
        # An entailment model reads the text beside one claim.
        if "labels" in options and getattr(task, "entailment_outputs", None):
            text = text, options.get("template", TEMPLATE).replace("{}", options["labels"][0])
        options = options if isinstance(task, GenerationTask) else {}
        turns = len(text) if isinstance(text, list) else 0
        text = last_turns(text) if turns else text
        output = exchange.stated.get("output")
        shown: Any = output and shortened(task, output, VIEW_OUTPUT_TOKENS)
        longest = min(VIEW_NEW_TOKENS, self.limits.new_tokens)
        try:
            with task.predicting():
                subject = None
                if isinstance(task, Translator) and isinstance(text, str):
                    subject = translated_again(task, text, output, options, longest)
                if subject is None:
                    subject = of_task(task, text, shown, VIEW_TOKENS, options, longest)
                    if shown != output:
                        subject.warnings.append(
                            f"Only its first {VIEW_OUTPUT_TOKENS} tokens are shown."
                        )
                subject.given = False  # the model wrote it, in an earlier request
                if turns > len(text):
                    subject.warnings.append("Earlier turns are left out of this view.")
                return observe(subject, reread_tokens=VIEW_REREAD_TOKENS).html()
        except CrossheadError as error:
            raise OptionError("{} The command crosshead view has more options.", error) from error


def translated_again(
    task: Translator, text: str, output: str | None, options: dict[str, Any], longest: int
) -> Subject | None:
    """The passes behind a text's first sentences. None if they are not what made `output`."""
    spans = sentence_spans(str(shortened(task, text, VIEW_TOKENS + 1)), "en", [])
    ends = [end for start, end in spans if text[start:end].strip()]
    first = text[: ends[VIEW_SENTENCES - 1]] if len(ends) > VIEW_SENTENCES else text
    subject = of_task(task, first, None, VIEW_TOKENS, options, longest)
    if first != text:
        subject.warnings.append(f"Only the first {VIEW_SENTENCES} sentences are shown.")
    return subject if subject.texts != [text] or output in (None, subject.written) else None


def last_turns(messages: list[dict[str, str]]) -> list[dict[str, str]]:
    """A conversation that is too long for a view, from the first turn of a user's that fits."""
    size, first = 0, len(messages) - 1
    for at in reversed(range(first)):
        size += len(messages[at]["content"]) + MARK_CHARACTERS
        if size > VIEW_EARLIER_CHARACTERS:
            break
        first = at if at == 0 or messages[at]["role"] == "user" else first
    return messages[first:]
