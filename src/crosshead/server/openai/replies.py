"""A completion's reply, whole or as a stream of chunks."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import Any, ClassVar

from starlette.responses import JSONResponse, Response

from ...declarations.generation import Generation
from ...text.spellings import token_bytes
from ..events import JobEvents, warning_headers
from ..jobs import Finished
from ..limits import RequestError
from ..refusals import openai_error
from .choices import ChoicesJob, Scored

Json = dict[str, Any]
LEAST_LOGPROB = -9999.0  # the protocol's stand-in for minus infinity


class Reply(ABC):
    """Runs a job, and lays its choices out. A subclass gives what a choice holds."""

    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]

    def __init__(self, job: ChoicesJob, body: Any, alias: str) -> None:
        self.job, self.body = job, body
        name = f"{self.id_prefix}-{secrets.token_hex(12)}"
        self._about = {"id": name, "created": int(time.time()), "model": alias}

    async def response(self, events: JobEvents) -> Response:
        events.start(self.job)
        first = await events.next()  # before the reply begins, so that a refusal has its status
        if self.job.order.streams:
            return events.stream(self._lines(first, events), error_line)
        choices = [
            self._choice(index, self._whole(index, one), self.job.scored(index), finish_reason(one))
            for index, one in enumerate(first.results)
        ]
        reply = {"object": self.whole_object, "choices": choices, "usage": self.job.usage()}
        return JSONResponse(self._about | reply, headers=warning_headers(first.results))

    async def _lines(self, event: Any, events: JobEvents) -> AsyncIterator[str]:
        job, counts = self.job, self.body.stream_options.include_usage
        about = self._about | {"object": self.chunk_object} | ({"usage": None} if counts else {})
        sent = [0] * len(job.inputs)  # tokens

        def line(*choices: Json, **more: Any) -> str:
            return f"data: {json.dumps(about | {'choices': choices} | more)}"

        for index in range(len(sent)):
            if opening := self._opening(index):
                yield line(self._choice(index, opening))
        while not isinstance(event, Finished):
            index, place = event.input, sent[event.input]
            scored = [job.scores[index][place]] if job.scores[index] else []
            if event.text or event.reasoning or scored:
                yield line(self._choice(index, self._piece(event.text, event.reasoning), scored))
            sent[index] += 1
            event = await events.next()
        for index, result in enumerate(event.results):
            last = job.last_token(index, result.text, getattr(result, "reasoning", None))
            scored, calls = job.scored(index, sent[index]), tool_calls(result)
            if last.text or last.reasoning or scored or calls:
                rest = self._piece(last.text, last.reasoning, calls)
                yield line(self._choice(index, rest, scored))
            yield line(self._choice(index, self._piece("", ""), reason=finish_reason(result)))
        if counts:
            yield line(usage=job.usage())
        yield "data: [DONE]"

    def _choice(
        self, index: int, own: Json, scored: Sequence[Scored] = (), reason: str | None = None
    ) -> Json:
        wanted = scored or (self.job.order.alternatives is not None and not self.job.order.streams)
        logprobs = self._logprobs(index, scored) if wanted else None
        return {"index": index, **own, "logprobs": logprobs, "finish_reason": reason}

    def _entry(self, token: int, logprob: float) -> Json:
        spelled = token_bytes(self.job.task.tokenizer, token)
        text = spelled.decode(errors="backslashreplace")
        return {"token": text, "logprob": max(logprob, LEAST_LOGPROB), "bytes": list(spelled)}

    @abstractmethod
    def _whole(self, index: int, result: Any) -> Json: ...

    @abstractmethod
    def _opening(self, index: int) -> Json | None:
        """What a stream begins with for this choice."""

    @abstractmethod
    def _piece(self, text: str, reasoning: str, calls: Sequence[Json] = ()) -> Json: ...

    @abstractmethod
    def _logprobs(self, index: int, scored: Sequence[Scored]) -> Json: ...


class ChatReply(Reply):
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def _whole(self, index: int, result: Any) -> Json:
        calls = tool_calls(result)
        content = result.text or (None if calls else "")
        extra = {"reasoning_content": result.reasoning, "tool_calls": calls}
        message = {"role": "assistant", "content": content, "refusal": None}
        return {"message": message | {name: one for name, one in extra.items() if one}}

    def _opening(self, index: int) -> Json:
        return {"delta": {"role": "assistant", "content": ""}}

    def _piece(self, text: str, reasoning: str, calls: Sequence[Json] = ()) -> Json:
        numbered = [{"index": at, **call} for at, call in enumerate(calls)]
        delta = {"content": text, "reasoning_content": reasoning, "tool_calls": numbered}
        return {"delta": {name: one for name, one in delta.items() if one}}

    def _logprobs(self, index: int, scored: Sequence[Scored]) -> Json:
        content = [
            self._entry(token, logprob) | {"top_logprobs": [self._entry(*x) for x in likeliest]}
            for token, logprob, likeliest in scored
        ]
        return {"content": content, "refusal": None}


class TextReply(Reply):
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def __init__(self, job: ChoicesJob, body: Any, alias: str) -> None:
        super().__init__(job, body, alias)
        self._offsets: dict[int, int] = {}  # of each choice's next token, from its prompt's start

    def _prompt(self, index: int) -> str:
        prompt = self.job.inputs[index]
        return prompt if isinstance(prompt, str) else self.job.task.tokenizer.decode(prompt.ids)

    def _whole(self, index: int, result: Any) -> Json:
        return {"text": (self._prompt(index) if self.body.echo else "") + result.text}

    def _opening(self, index: int) -> Json | None:
        return {"text": self._prompt(index)} if self.body.echo else None

    def _piece(self, text: str, reasoning: str, calls: Sequence[Json] = ()) -> Json:
        return {"text": text}

    def _logprobs(self, index: int, scored: Sequence[Scored]) -> Json:
        found: Json = {"tokens": [], "token_logprobs": [], "top_logprobs": [], "text_offset": []}
        offset = self._offsets[index] if index in self._offsets else len(self._prompt(index))
        for token, logprob, likeliest in scored:
            own, others = self._entry(token, logprob), [self._entry(*one) for one in likeliest]
            top: Json = {}
            for one in (*others, own):  # of two tokens that are spelled alike, the likelier
                top.setdefault(one["token"], one["logprob"])
            values = own["token"], own["logprob"], top, offset
            for column, value in zip(found.values(), values, strict=True):
                column.append(value)
            offset += sum(byte & 0xC0 != 0x80 for byte in own["bytes"])  # characters that it begins
        self._offsets[index] = offset
        return found


def finish_reason(result: Generation) -> str:
    has_called = getattr(result, "tool_calls", None) and result.finish_reason == "stop"
    return "tool_calls" if has_called else result.finish_reason


def tool_calls(result: Generation) -> list[Json]:
    """Each gets an id of nine letters and digits, the only kind that Mistral's template takes."""
    return [
        {
            "id": secrets.token_hex(5)[:9],
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)},
        }
        for name, arguments in getattr(result, "tool_calls", ())
    ]


def error_line(error: RequestError) -> str:
    return f"data: {json.dumps(openai_error(error)[1])}"
