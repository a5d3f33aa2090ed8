"""The handlers, and the choice of a model for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

import crosshead

from ...runtime.batching import token_budget
from ...tasks.task import Task
from ...text.spellings import spellings
from ...text.tokenizer import Pieces, Tokenizer
from ..cutting import truncating, truncating_embedder
from ..events import JobEvents, warning_headers
from ..jobs import Job, Planner, UnbatchedJob
from ..limits import MAX_LISTED_TOKENS, Limits, RequestError, require
from ..models import ServedModel, able_to
from ..refusals import Naming
from ..scheduler import Scheduler
from .requests import OPERATIONS, TeiEmbed, TeiPredict, TeiRerank, TeiTokenize


def labels_of(model: ServedModel) -> Sequence[str]:
    return getattr(model.first.model, "labels", ()) if model.first.name == "classify" else ()


@dataclass(frozen=True)
class Tei:
    """Each route is answered by the first of these models that suits it."""

    models: Sequence[ServedModel]
    scheduler: Scheduler
    limits: Limits

    def model_for(self, operation: str) -> ServedModel | None:
        embedders = able_to(self.models, "embed")
        classifiers = [model for model in self.models if labels_of(model)]
        suited = {
            "embed": embedders,
            "rerank": [model for model in classifiers if len(labels_of(model)) == 1],
            "predict": sorted(classifiers, key=lambda model: len(labels_of(model)) == 1),
        }
        return next(iter(suited.get(operation, [*embedders, *classifiers, *self.models])), None)

    async def embed(self, request: Request) -> Response:
        task, body = self._served("embed").tasks["embed"], TeiEmbed.read(request.scope["content"])
        options = body.model_dump(include={"normalize", "prompt_name", "dimensions"})
        cut = partial(
            truncating_embedder, task, truncate=body.truncate, side=body.truncation_direction
        )
        texts = [body.inputs] if isinstance(body.inputs, str) else body.inputs
        return await self._run(
            request, task, texts, options, cut, lambda results: [one.vector for one in results]
        )

    async def predict(self, request: Request) -> Response:
        task, body = self._served("predict").first, TeiPredict.read(request.scope["content"])
        given: Any = [body.inputs] if isinstance(body.inputs, str) else body.inputs
        is_batch = not given or isinstance(given[0], list)
        texts = [tuple(one) if one[1:] else one[0] for one in (given if is_batch else [given])]

        def reply(results: list[Any]) -> Any:
            each = [[{"score": s, "label": x} for x, s in one.scores.items()] for one in results]
            return each if is_batch else each[0]

        return await self._run(request, task, texts, {}, classifying(task, body), reply)

    async def rerank(self, request: Request) -> Response:
        task, body = self._served("rerank").first, TeiRerank.read(request.scope["content"])
        require(body.query.strip(), "query", "it is empty.")
        self.limits.check_repeats(len(body.query) * len(body.texts), "query", "the number of texts")

        def reply(results: list[Any]) -> Any:
            ranks = [{"index": at, "score": one.score} for at, one in enumerate(results)]
            for rank, text in zip(ranks, body.texts, strict=True) if body.return_text else ():
                rank["text"] = text
            return sorted(ranks, key=lambda rank: -rank["score"])

        pairs = [(body.query, text) for text in body.texts]
        return await self._run(request, task, pairs, {}, classifying(task, body), reply, "texts")

    async def tokenize(self, request: Request) -> Response:
        model, body = self._served("tokenize"), TeiTokenize.read(request.scope["content"])
        task: Any = model.tasks.get("embed", model.first)
        require(task.name == "embed" or not body.prompt_name, "prompt_name", "it is for embedders.")
        texts = [body.inputs] if isinstance(body.inputs, str) else body.inputs
        self.limits.check_count(texts, "inputs")

        def work() -> Response:
            prompt, each = task.prompt_for(vars(body)) if task.name == "embed" else "", []
            room = MAX_LISTED_TOKENS
            for text in (prompt + one for one in texts):
                room -= len((pieces := task.tokenize(text)).ids)
                require(room >= 0, "inputs", f"the limit is {MAX_LISTED_TOKENS:,} tokens.", 413)
                each.append(tokens_of(task.tokenizer, text, pieces, body.add_special_tokens))
            return JSONResponse(each)

        events = JobEvents(request, self.scheduler)
        job = UnbatchedJob(task, work, events.notify, Naming(options=None))
        job.long = True  # it needs no model, so it runs beside them
        return (await events.results(job))[0]

    def info(self) -> dict[str, Any]:
        model = self._served("info")
        task, labels = model.tasks.get("embed", model.first), labels_of(model)
        kind: dict[str, Any] = {task.name: {}}
        if task.name == "embed":
            pooling = "_".join(getattr(task, "pooling", ())).replace("lasttoken", "last_token")
            kind = {"embedding": {"pooling": pooling}}
        elif labels:
            numbers = {label: at for at, label in enumerate(labels)}
            names = {"id2label": dict(enumerate(labels)), "label2id": numbers}
            kind = {"reranker" if len(labels) == 1 else "classifier": names}
        return {
            "model_id": task.checkpoint.name,
            "served_model_name": model.alias,
            "model_dtype": task.precision,
            "model_type": kind,
            "max_concurrent_requests": self.limits.queue,
            "max_input_length": task.max_tokens,
            "max_batch_tokens": token_budget(task.device),
            "max_client_batch_size": self.limits.inputs,
            "auto_truncate": True,
            "tokenization_workers": 1,
            "version": crosshead.__version__,
            **dict.fromkeys(("model_sha", "max_batch_requests", "sha", "docker_label")),
        }

    def _served(self, operation: str) -> ServedModel:
        if model := self.model_for(operation):
            return model
        needs = OPERATIONS[operation].needs
        raise RequestError(424, f"/{operation} needs {needs}. Start the server with one.")

    async def _run(
        self,
        request: Request,
        task: Task[Any],
        inputs: list[Any],
        options: dict[str, Any],
        planner: Planner,
        reply: Callable[[list[Any]], Any],
        field: str = "inputs",
    ) -> Response:
        self.limits.check_count(inputs, field)
        events, naming = JobEvents(request, self.scheduler), Naming(field, options=None)
        job = Job(task, inputs, options, self.limits, events.notify, planner, naming)
        results = await events.results(job)
        return JSONResponse(reply(results), headers=warning_headers(results))


def classifying(task: Any, body: TeiPredict | TeiRerank) -> Planner:
    def planner(options: Any) -> Any:
        plan = task.plan_logits if body.raw_scores else task.planner(options)
        return truncating(task, plan, body.truncate, body.truncation_direction)

    return planner


def tokens_of(
    tokenizer: Tokenizer, text: str, pieces: Pieces, framed: bool
) -> list[dict[str, Any]]:
    """A text's tokens, whose places TEI counts in bytes."""
    offsets = list(accumulate((len(one.encode()) for one in text), initial=0))
    own = [
        {"id": token, "text": text[start:end], "special": False}
        | {"start": offsets[start], "stop": offsets[end]}
        for token, (start, end) in zip(*pieces, strict=True)
    ]
    frame = [
        {"id": token, "text": spellings(tokenizer)[token], "special": True}
        | {"start": None, "stop": None}
        for token in (tokenizer.frame([]).ids if framed else ())
    ]
    return [*frame[: tokenizer.opening_size()], *own, *frame[tokenizer.opening_size() :]]
