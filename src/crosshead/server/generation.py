"""The hub's protocol for the tasks that write text, and its streams."""

import json
from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict
from typing import Any, Literal

from pydantic import Field
from starlette.responses import JSONResponse, Response

from ..declarations.generation import Generation
from ..tasks.directions import Directions, summary_direction
from ..tasks.generation_task import GenerationTask
from ..tasks.task import Task
from ..text.pipelines import cleaned_up
from . import bodies, shapes
from .bodies import compatible
from .cutting import truncating
from .events import JobEvents, warning_headers
from .exchange import Exchange
from .jobs import Finished, Planning
from .limits import RequestError, require
from .streaming import NewToken, StreamingJob

Truncation = Literal["do_not_truncate", "longest_first", "only_first", "only_second"]
STREAM = "Send each token as a server-sent event."


class PipelineSettings(bodies.Strict):
    """The settings that transformers takes, and the task does not declare."""

    max_length: int | None = Field(None, ge=2, description="One more than max_new_tokens.")
    min_length: int | None = Field(None, ge=0, description="One more than min_new_tokens.")
    do_sample: bool | None = Field(None, description="Sample tokens, as the next three imply.")
    temperature: float = Field(1, gt=0, le=100, description="More is more random.")
    top_k: int = Field(50, ge=0, description="Draw from so many tokens; 0 for all.")
    top_p: float = Field(1, ge=0, le=1, description="Draw from this share of the probability.")
    seed: int | None = Field(None, ge=0, lt=2**64, description="Makes the draws repeatable.")


class Summarization(Exchange):
    Search, wraps_one = PipelineSettings, True
    reply_key = "summary_text"
    task: GenerationTask[Any]

    class Parameters(PipelineSettings):
        truncation: Truncation = Field(
            "do_not_truncate",
            description="longest_first and only_first read only what the model holds at once.",
        )
        clean_up_tokenization_spaces: bool | None = Field(
            None, description="Remove spaces before punctuation. By default, as the model declares."
        )

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        return list[shapes.Summary]

    def planner(self, options: Mapping[str, Any]) -> Planning:
        task, given, sampling = self.task, self.parameters, {}
        names = {"temperature", "top_k", "top_p", "seed"} & self.stated.keys()
        if self.stated.get("do_sample", bool(names - {"seed"})):
            sampling = {"temperature": 1.0} | {name: self.stated[name] for name in names}
        if (raw_spaces := given.clean_up_tokenization_spaces is False) or sampling:
            task = task.variant(sampling, raw_spaces)
        prefix = options.get("prefix", summary_direction(task.checkpoint).prefix)
        cuts = given.truncation in ("longest_first", "only_first") or None
        return truncating(task, task.planner(options), cuts, prompt=prefix)

    def _complete(self) -> None:
        for end in ("min", "max"):  # the decoder's first token counts towards a length
            if (length := self.stated.get(f"{end}_length")) is not None:
                most = self.limits.new_tokens + 1
                require(length <= most, f"parameters.{end}_length", f"the limit is {most:,}.")
                self.options.setdefault(f"{end}_new_tokens", max(length - 1, 0))

    def _reply(self, given: str, result: Generation) -> Any:
        cleans = self.parameters.clean_up_tokenization_spaces
        return {self.reply_key: cleaned_up(result.text) if cleans else result.text}


class Translation(Summarization):
    reply_key, example_input = "translation_text", "The house is small."

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        return list[shapes.Translated]

    @classmethod
    def example(cls, task: Task[Any]) -> dict[str, Any]:
        known = Directions(task.checkpoint, task.tokenizer)
        targets = (
            [target.code for _, target in known.declared] or known.targets or [*known.languages]
        )
        return super().example(task) | ({"parameters": {"tgt_lang": targets[0]}} if targets else {})


class Streamable(Exchange):
    class Body(bodies.Body):
        stream: bool = Field(False, description=STREAM)

    @property
    def needs_tokens(self) -> bool:
        return self.body.stream

    def _complete(self) -> None:
        require(not (self.body.stream and self.many), "stream", "give one input.")

    def whole(self, result: Generation) -> dict[str, Any]:
        """What a stream's last event has, besides its token."""
        return self._reply(self.inputs[0], result)


class ChatTurn(Streamable):
    example_input = "What is the capital of France?"

    def whole(self, result: Generation) -> dict[str, Any]:
        return {"generated_text": result.text, **asdict(result)}


class Grammar(bodies.Strict):
    """Another way to give a schema."""

    type: Literal["json", "json_schema"]
    value: dict[str, Any]


class TextGeneration(Streamable):
    wraps_one = True

    class Parameters(bodies.Strict):
        do_sample: bool | None = Field(None, description="Sample tokens. False is greedy search.")
        return_full_text: bool = Field(False, description="Begin the reply with the prompt.")
        details: bool = Field(False, description="Also return each token and its log-probability.")
        truncate: int | None = Field(None, ge=1, description="Read only so many last tokens.")
        grammar: Grammar | None = Field(None, description="Another way to give a schema.")
        best_of: Literal[1] = compatible(1)
        decoder_input_details: Literal[False] = compatible(False)
        watermark: Literal[False] = compatible(False)

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        return list[shapes.Generated]

    @property
    def needs_tokens(self) -> bool:
        return self.body.stream or self.parameters.details

    def planner(self, options: Mapping[str, Any]) -> Planning:
        most = self.parameters.truncate
        return truncating(self.task, super().planner(options), most and True, "left", most=most)

    def _complete(self) -> None:
        super()._complete()
        given, beams = self.parameters, self.options.get("beams", 1)
        require(not (given.details and self.many), "parameters.details", "give one input.")
        require(not (given.details and beams > 1), "parameters.details", "leave out num_beams.")
        if given.do_sample is not None:
            self.options["temperature"] = self.options.get("temperature", 1) * given.do_sample
        if given.grammar:
            require("schema" not in self.options, "parameters.grammar", "leave out schema.")
            value = given.grammar.value
            self.options["schema"] = value if given.grammar.type == "json" else value.get("schema")
            require(self.options["schema"], "parameters.grammar", "its value has no schema.")

    def _reply(self, given: str, result: Generation) -> Any:
        opening = given if self.parameters.return_full_text else ""
        return {"generated_text": opening + result.text}


async def stream_tokens(exchange: Streamable, events: JobEvents) -> Response:
    """The reply to a request that wants each token: as they come, or together as its details."""
    given = exchange.task, exchange.inputs, exchange.options, exchange.limits
    job = StreamingJob(*given, events.notify, exchange.planner)
    events.start(job)
    first = await events.next()  # before the reply begins, so that a refusal can have its status
    results: list[Generation] = []
    end_token = job.task.tokenizer.special_id("eos")

    def event_of(index: int, new: NewToken) -> dict[str, Any]:
        token = {"id": new.id, "logprob": new.logprob, "text": new.text}
        token |= {"reasoning": new.reasoning} if new.reasoning else {}
        token["special"] = new.id == end_token
        return {"index": index, "token": token, "generated_text": None, "details": None}

    async def replies() -> AsyncIterator[dict[str, Any]]:
        event, index = first, 1
        while not isinstance(event, Finished):
            yield event_of(index, event)
            event, index = await events.next(), index + 1
        results.append(result := event.results[0])
        last = event_of(index, job.last_token(0, result.text, getattr(result, "reasoning", None)))
        stopped = "eos_token" if last["token"]["special"] else "stop_sequence"
        last["details"] = {
            "finish_reason": "length" if result.finish_reason == "length" else stopped,
            "generated_tokens": len(job.outputs[0].tokens),
            "input_length": job.tokens_read(0),
            "seed": exchange.options.get("seed"),
        }
        # A stream's headers were sent before these were known.
        late = {"truncated": result.truncated, "warnings": result.warnings}
        yield last | exchange.whole(result) | late

    if exchange.body.stream:
        return events.stream((f"data:{json.dumps(one)}" async for one in replies()), error_line)
    sent = [event async for event in replies()]
    details = sent[-1]["details"] | {"prefill": [], "tokens": [event["token"] for event in sent]}
    del details["input_length"]
    reply = exchange.whole(results[0]) | {"details": details}
    return JSONResponse([reply], headers=warning_headers(results))


def error_line(error: RequestError) -> str:
    return f"data:{json.dumps({'error': error.message, 'error_type': 'generation'})}"
