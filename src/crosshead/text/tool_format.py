"""How a model writes a call of a tool, learned by having its template lay one out."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import CrossheadError
from .chat_template import CUT, ChatTemplate
from .json_schema import in_lark
from .tokenizer import Tokenizer

NAME, ARGUMENTS = "probed_tool", {"a": 7}
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer", "description": "Any."}}}
TOOL = {"type": "function", "function": {"name": NAME, "description": "A.", "parameters": SCHEMA}}


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class ToolFormat:
    """Calls are JSON objects, with these texts round and between them."""

    opening: str
    between: str | None  # None if a reply holds only one call
    closing: str
    key: str  # under which an object has its arguments
    controls: Mapping[int, str]  # the added tokens in those texts

    @property
    def mark(self) -> str:
        """What begins the first call."""
        return self.opening.rstrip() or '{"name"'

    def start_in(self, answer: str) -> int | None:
        """Where an answer's calls begin. Bare objects count only at its very beginning."""
        start = answer.find(self.mark)
        return None if start < 0 or (not self.opening and answer[:start].strip()) else start

    def calls_in(self, text: str, names: Collection[str]) -> list[ToolCall]:
        """The whole calls of these tools."""
        found = ((one.get("name"), one.get(self.key)) for one, *_ in objects_in(text))
        whole = (one for one in found if isinstance(one[0], str) and isinstance(one[1], dict))
        return [ToolCall(*one) for one in whole if one[0] in names]  # type: ignore[arg-type]

    def grammar(
        self,
        tools: Mapping[str, Mapping[str, Any]],
        several: bool,
        otherwise: Mapping[str, Any] | None = None,
    ) -> str:
        """In Lark: calls of these tools, given with their schemas, or else a reply in JSON."""
        more = f"({self._literal(self.between)} call)*" if several and self.between else ""
        heads = (f'{{"name": {json.dumps(name)}, "{self.key}": ' for name in tools)
        calls = (f'{json.dumps(head)} arguments{at} "}}"' for at, head in enumerate(heads))
        rules = [
            "start: calls" + " | reply" * (otherwise is not None),
            f"calls: {self._literal(self.opening)} call {more} {self._literal(self.closing)}",
            f"call: {' | '.join(calls)}",
            *(f"arguments{at}: {in_lark(schema)}" for at, schema in enumerate(tools.values())),
        ]
        return "\n".join(rules if otherwise is None else [*rules, f"reply: {in_lark(otherwise)}"])

    def _literal(self, text: str) -> str:
        tokens = {spelled: f"<[{index}]>" for index, spelled in self.controls.items()}
        parts = re.split(f"({'|'.join(map(re.escape, tokens))})", text) if tokens else [text]
        return " ".join(tokens.get(part) or json.dumps(part) for part in parts if part)


def objects_in(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each JSON object with its start and end, up to the first that is broken."""
    end = 0
    with suppress(ValueError, RecursionError):
        while True:
            start = text.index("{", end)
            found, end = json.JSONDecoder().raw_decode(text, start)
            yield found, start, end


def shared_length(first: str, second: str) -> int:
    differences = (at for at, (x, y) in enumerate(zip(first, second, strict=False)) if x != y)
    return next(differences, min(len(first), len(second)))


def tool_format(template: ChatTemplate, tokenizer: Tokenizer) -> ToolFormat | None:
    """None if the template has no place for tools, or writes their calls in other than JSON."""

    def rendered(**reply: Any) -> str:
        turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "", **reply}]
        return template.render(turns, False, tools=[TOOL])

    def written(count: int) -> tuple[str, list[tuple[dict[str, Any], int, int]]]:
        """What the assistant's turn holds for so many calls, and the objects in it."""
        call = {"type": "function", "function": {"name": NAME, "arguments": ARGUMENTS}}
        with suppress(CrossheadError):
            before, _, after = rendered(content=CUT).partition(CUT)
            text = rendered(tool_calls=[{"id": str(at) * 9, **call} for at in range(count)])
            text = text[shared_length(before, text) :]
            text = text[: len(text) - shared_length(after[::-1], text[::-1])].strip()
            if NAME in before:
                return text, [one for one in objects_in(text) if one[0].get("name") == NAME]
        return "", []

    (text, one), (longer, two) = written(1), written(2)
    keys = [key for found, *_ in one for key in found if found[key] == ARGUMENTS]
    if len(keys) != 1:
        return None
    between = longer[two[0][2] : two[1][1]] if len(two) == 2 else None
    opening, closing = text[: one[0][1]], text[one[0][2] :]
    added, marks = tokenizer.added_tokens().items(), (opening, between or "", closing)
    controls = {index: token for index, (token, _) in added if any(token in x for x in marks)}
    return ToolFormat(opening, between, closing, keys[0], controls)
