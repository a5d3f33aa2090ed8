"""The handlers, and the choice of a model by the name that a request gives."""

import base64
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...errors import some_of
from ...tasks.plans import Plan
from ..events import JobEvents, warning_headers
from ..jobs import LONG_CHARACTERS, Job, Planning
from ..limits import Limits, RequestError
from ..models import ServedModel, able_to
from ..refusals import Naming
from ..scheduler import Scheduler
from .choices import ChoicesJob, Order
from .orders import chat_order, completion_order
from .replies import ChatReply, Reply, TextReply
from .requests import EmbeddingsRequest, chat_request, completion_request
from .token_arrays import listed, openai_text, own_tokens

# The names in programs written for OpenAI, and those that clients send when they are given none.
ANY_MODEL = re.compile(r"(gpt-|chatgpt-|o\d|text-|davinci|babbage).*|dummy|default|tgi|tei|")
OPENAI_EMBEDDER = "text-embedding-"
JOBS = {"chat": "chat", "generate": "continue a text", "embed": "embed"}


@dataclass(frozen=True)
class OpenAI:
    """The handlers for these models. Each that runs one has the name of its task."""

    models: Sequence[ServedModel]
    scheduler: Scheduler
    limits: Limits
    started: int = field(default_factory=lambda: int(time.time()))

    def list_models(self) -> dict[str, Any]:
        return {"object": "list", "data": [self.describe(one.alias) for one in self.models]}

    def describe(self, name: str) -> dict[str, Any]:
        if not (model := self._named(name)):
            raise self._not_found(name, self.models)
        about = {"object": "model", "created": self.started, "owned_by": "crosshead"}
        return {"id": model.alias, **about}

    async def chat(self, request: Request) -> Response:
        body = chat_request(self.limits).read(request.scope["content"])
        order = chat_order(body, self._task(request, body.model, "chat"))
        return await self._write(request, body, order, ChatReply)

    async def generate(self, request: Request) -> Response:
        body = completion_request(self.limits).read(request.scope["content"])
        order = completion_order(body, self._task(request, body.model, "generate"), self.limits)
        return await self._write(request, body, order, TextReply)

    async def embed(self, request: Request) -> Response:
        body = EmbeddingsRequest.read(request.scope["content"])
        task, name = self._task(request, body.model, "embed"), body.model or ""
        is_openais = name.startswith(OPENAI_EMBEDDER) and not self._named(name)

        def planner(options: Mapping[str, Any]) -> Planning:
            plan = task.planner(options)

            def read(given: Any) -> Plan[Any]:
                if isinstance(given, list):
                    given = openai_text(given) if is_openais else own_tokens(task, given)
                return (yield from plan(given))

            return read

        inputs, events = (
            listed(body.input, "input", self.limits),
            JobEvents(request, self.scheduler),
        )
        options = {"dimensions": body.dimensions, "normalize": True}
        naming = Naming("input", options=None)
        job = Job(task, inputs, options, self.limits, events.notify, planner, naming)
        results = await events.results(job)
        data = [
            {"object": "embedding", "index": at, "embedding": encoded(one.vector, body)}
            for at, one in enumerate(results)
        ]
        count = sum(len(unit.tokens.ids) for unit in job.units)
        usage = {"prompt_tokens": count, "total_tokens": count}
        reply = {"object": "list", "data": data, "model": request.scope["model"], "usage": usage}
        return JSONResponse(reply, headers=warning_headers(results))

    async def _write(
        self, request: Request, body: Any, order: Order, kind: type[Reply]
    ) -> Response:
        events = JobEvents(request, self.scheduler)
        job = ChoicesJob(order, self.limits, events.notify)
        job.long |= len(request.scope["content"]) > LONG_CHARACTERS  # in names or earlier calls
        return await kind(job, body, request.scope["model"]).response(events)

    def _named(self, name: str | None) -> ServedModel | None:
        """By its alias, or else by its name on the hub."""
        by_alias = (one for one in self.models if one.alias == name)
        by_name = (one for one in self.models if one.first.checkpoint.name.split("@")[0] == name)
        return next(by_alias, None) or next(by_name, None)

    def _task(self, request: Request, name: str | None, task: str) -> Any:
        able, model = able_to(self.models, task), self._named(name)
        able += [model] if model and task in model.tasks else []  # whoever names it may know better
        if not able:
            problem = f"no model here can {JOBS[task]}. Start the server with one that can."
            raise RequestError(
                404 if model is None else 422, f"model: {problem}", "model_not_found"
            )
        if model is None and not ANY_MODEL.fullmatch(name or ""):
            raise self._not_found(name, able)
        if model and model not in able:
            others = some_of(one.alias for one in able)
            raise RequestError(422, f"model: {model.alias} cannot {JOBS[task]}. Choose {others}.")
        request.scope["model"] = (model := model or able[0]).alias
        return model.tasks[task]

    def _not_found(self, name: str | None, others: Sequence[ServedModel]) -> RequestError:
        problem = f"{name!r:.100} is not served. Choose {some_of(one.alias for one in others)}."
        return RequestError(404, f"model: {problem}", "model_not_found")


def encoded(vector: list[float], body: EmbeddingsRequest) -> list[float] | str:
    if body.encoding_format == "float":
        return vector
    return base64.b64encode(numpy.array(vector, "<f4").tobytes()).decode()
