"""A chat model that may answer with calls of tools, whose arguments follow their schemas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ..declarations.chat import Reply
from ..decoding import Output, Request
from ..decoding.options import Constraint, Ids
from ..errors import CrossheadError
from ..text.json_grammar import JsonGrammar
from ..text.json_schema import closed, grammar_of
from ..text.tool_format import ToolCall, ToolFormat, tool_format
from .chat import Chat
from .generate import Call
from .notes import Notes

LONGEST_HEAD = 80  # tokens, to the end of a call's name
NO_ARGUMENTS = {"type": "object", "properties": {}}


class ToolError(CrossheadError):
    """A tool's schema cannot be followed."""


@dataclass(frozen=True, kw_only=True)
class ToolReply(Reply):
    tool_calls: list[ToolCall]


@lru_cache(maxsize=16)
def format_of(chat: Chat) -> ToolFormat | None:
    """How the model calls tools, if it can."""
    return tool_format(chat._template, chat.tokenizer)


class ToolChat(Chat):
    """A loaded `Chat`, with one request's tools in OpenAI's form.

    It may call those named in `allowed`: at least once if `required`, and once unless `several`.
    """

    def __init__(
        self,
        chat: Chat,
        tools: Sequence[Mapping[str, Any]],
        allowed: Sequence[str],
        required: bool,
        several: bool,
    ) -> None:
        vars(self).update(vars(chat))
        format = format_of(chat)
        assert format
        self._format, self._tools, self._required, self._several = format, tools, required, several
        functions = {tool["function"]["name"]: tool["function"] for tool in tools}
        self._functions = {name: functions[name] for name in allowed}

    def _call(self, options: Mapping[str, Any], end_tokens: Sequence[int] = ()) -> Call:
        call = super()._call(options, end_tokens)
        otherwise = None if self._required else options.get("schema")
        try:
            schemas = {name: arguments_schema(one) for name, one in self._functions.items()}
            written = self._format.grammar(schemas, self._several, otherwise)
            self._calls = self._grammar(written, call.settings)
        except CrossheadError as error:
            raise ToolError(str(error)) from error
        return replace(call, grammar=self._calls) if self._required or call.grammar else call

    def _constraint(self, call: Call, request: Request) -> Constraint | None:
        mark, shown = self._format.mark, self._format.controls

        def begun(tokens: Ids) -> int | None:
            """The first token of the mark, if these end with it."""
            if not self._format.opening:  # other JSON may begin alike, so wait for a tool's name
                text = self._template.decode(tokens[:LONGEST_HEAD])
                return (
                    0 if any(text.startswith(f'{mark}: "{x}"') for x in self._functions) else None
                )
            tail = tokens[-len(mark) :]
            if mark not in self._template.decode(tail, shown):
                return None
            if (
                self._format.start_in(self._template.split(request.prompt, tokens, shown)[1])
                is None
            ):
                return None
            sizes = range(1, len(tail) + 1)
            return len(tokens) - next(
                size for size in sizes if mark in self._template.decode(tail[-size:], shown)
            )

        return super()._constraint(call, request) or OnceBegun(self._calls, begun)

    def settled_text(self, request: Request, tokens: Ids, stops: Sequence[str]) -> str:
        return super().settled_text(request, tokens, [*stops, self._format.mark]).rstrip()

    def _text(self, request: Request, tokens: Ids) -> str:
        answer = self._parts(request, tokens, self._format.controls)[1]
        return answer[: self._format.start_in(answer)]

    def _result(self, request: Request, output: Output, notes: Notes) -> ToolReply:
        reply = super()._result(request, output, notes)
        answer = self._parts(request, output.tokens, self._format.controls)[1]
        start, calls = self._format.start_in(answer), []
        if start is not None:
            calls = self._format.calls_in(answer[start:], self._functions)
            if calls or reply.finish_reason == "length":
                reply = replace(reply, text=answer[:start].rstrip())
        return ToolReply(**vars(reply), tool_calls=calls if self._several else calls[:1])


def arguments_schema(function: Mapping[str, Any]) -> Mapping[str, Any]:
    """A tool's schema. One that cannot be followed is only shown, unless the tool is strict."""
    schema = closed({**(function.get("parameters") or NO_ARGUMENTS), "type": "object"})
    try:
        grammar_of(schema)
    except CrossheadError as error:
        if function.get("strict"):
            raise CrossheadError(f"{function['name']} is strict, but its {error}") from error
        return {"type": "object"}
    return schema


class OnceBegun:
    """Leaves an output free until it begins a call, and then holds it to the calls' grammar."""

    def __init__(self, grammar: JsonGrammar, begun: Callable[[Ids], int | None]) -> None:
        self._inner, self._begun = grammar.constraint(), begun
        self._start: int | None = None

    def _holds(self, tokens: Ids) -> bool:
        if self._start is None:
            self._start = self._begun(tokens)
        # The mark may share a token with something that no call has, and then nothing is held.
        return self._start is not None and self._inner.admits(tokens[self._start :])

    def __call__(self, tokens: Ids) -> Tensor:
        return self._inner(tokens[self._start :]) if self._holds(tokens) else torch.tensor(False)

    def forced(self, tokens: Ids) -> Sequence[int]:
        return self._inner.forced(tokens[self._start :]) if self._holds(tokens) else ()
