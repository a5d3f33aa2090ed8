"""Pulls typed fields out of a text, by holding a chat model's reply to a JSON Schema."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from torch import nn

from ..checkpoints.checkpoint import Checkpoint
from ..declarations.chat import EXTRACT, Extraction, ExtractOptions, extraction_schema
from ..errors import some_of
from ..text.characters import Composed, checked, is_blank
from .generation_settings import GenerationSettings
from .generation_task import GenerationTask, generation
from .instructions import chat_template, fitted_prompt, from_user
from .notes import EMPTY, Notes
from .plans import Plan

if TYPE_CHECKING:
    from ..text.json_grammar import JsonGrammar

OUTPUT_TOKENS, TOKENS_A_FIELD = 256, 64  # the default limit is the larger
# Values are copied from the text, so nothing may discourage repeats.
GREEDY = {"beams": 1, "repetition_penalty": 1, "no_repeat_ngram_size": 0, "min_new_tokens": 0}
QUESTION = "Text: {text}\n\nFields:\n{fields}"
# A small model never writes null until it has seen that done.
EXAMPLE = [
    *from_user(
        "Extract the fields from each text as JSON. Copy values from the text, and use null for a "
        "field that it does not give.\n\n"
        + QUESTION.format(
            text="The Blue Door cafe opened in 2019.",
            fields="- owner (string)\n- business (string)\n- staff (integer)\n- year (integer)",
        )
    ),
    {
        "role": "assistant",
        "content": '{"owner": null, "business": "Blue Door", "staff": null, "year": 2019}',
    },
]


class Extractor(GenerationTask[Extraction]):
    """The `extract` task. An input is a text, and `fields` or `schema` says what to find in it."""

    declaration = EXTRACT

    @classmethod
    def also_suits(cls, checkpoint: Checkpoint) -> bool:
        """Any chat model can extract."""
        return checkpoint.has_chat_template

    def _load(self) -> nn.Module:
        self._template = chat_template(self)
        self._end_tokens = self._template.end_tokens()
        return super()._load()

    def resolve(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """A call's `fields` replace a `schema` that was given to `load`, and the reverse."""
        chosen, both = super().resolve(options), {"fields", "schema"}
        own = {name for name in both if options.get(name) is not None}
        return {name: one for name, one in chosen.items() if not own or name not in both - own}

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        return defaults if "schema" in defaults else {"fields": ["any"], **defaults}

    def _planner(self, **options: Unpack[ExtractOptions]) -> Callable[[str], Plan[Extraction]]:
        from ..text.json_schema import closed  # so that other tasks need not wait for llguidance

        schema = extraction_schema(options)
        most = max(OUTPUT_TOKENS, TOKENS_A_FIELD * len(schema["properties"]))
        own = {**GREEDY, "max_new_tokens": options.get("max_new_tokens", min(most, 8192))}
        settings = GenerationSettings(self.checkpoint, {}, own, end_tokens=self._end_tokens)
        return partial(self._plan, schema, settings, self._grammar(closed(schema), settings))

    def _plan(
        self,
        schema: Mapping[str, Any],
        settings: GenerationSettings,
        grammar: "JsonGrammar",
        text: str,
    ) -> Plan[Extraction]:
        notes, lines = Notes(), "\n".join(described(schema))
        if is_blank(text := Composed(checked(text)).text):
            return Extraction(fields=None, warnings=[EMPTY])

        def prompt(text: str) -> list[int]:
            asked = [*EXAMPLE, *from_user(QUESTION.format(text=text, fields=lines))]
            return self._template.prompt(asked, think=False)

        spare = min(settings.values["max_new_tokens"], self.max_tokens // 4)
        request = settings.request((), tuple(fitted_prompt(self, prompt, text, spare, notes)), 0)
        (output,) = yield [replace(request, constraint=grammar.constraint())]
        whole = generation("", [output], notes).finish_reason == "stop"
        fields = json.loads(self.tokenizer.decode(output.tokens[:-1])) if whole else None
        if fields is None:
            notes.warn("The output was cut off, so no fields were extracted.")
        else:
            fields = with_points(schema, fields, text)
            if absent := list(not_in_text(schema, fields, text)):
                notes.warn(f"The text does not have these values as written: {some_of(absent)}.")
        return Extraction(fields=fields, finish_reason=output.finish_reason, **notes.fields())


def described(schema: Mapping[str, Any]) -> Iterator[str]:
    """A line of the instruction for each field."""
    for name, field in schema["properties"].items():
        field = field if isinstance(field, Mapping) else {}
        kinds = field.get("type", [])
        kind = " or ".join(
            one for one in ([kinds] if isinstance(kinds, str) else kinds) if one != "null"
        )
        if "enum" in field:
            kind = "one of: " + ", ".join(str(one) for one in field["enum"] if one is not None)
        meaning = f": {field['description']}" if "description" in field else ""
        yield f"- {name}{f' ({kind})' if kind else ''}{meaning}"


def readings(text: str) -> Iterator[tuple[int, str]]:
    """Each way to read the text's numbers, with a decimal point or comma: whole part, decimals."""
    for thousands, point in (",.", ".,"):
        whole = rf"\d{{1,3}}(?:[{thousands}'\s]\d{{3}})+(?!\d)"
        for pattern in (whole, r"\d{1,300}"):
            for digits, fraction in re.findall(rf"(?<!\d)({pattern})(?:[{point}](\d+))?", text):
                yield int("".join(filter(str.isdecimal, digits))[:300]), fraction[:300]


def numbers_in(text: str) -> set[float]:
    return {float(f"{whole}.{part}") if part else whole for whole, part in readings(text)}


def with_points(schema: Mapping[str, Any], fields: Mapping[str, Any], text: str) -> dict[str, Any]:
    """Small models copy 73.40 as 7340. Put the point back, where the text leaves no doubt."""
    mended, numbers = dict(fields), numbers_in(text)
    for name, value in fields.items():
        field = schema["properties"].get(name)
        # With any other keyword, the mended value might break the schema.
        is_free = isinstance(field, Mapping) and field.keys() <= {"type", "description", "title"}
        if is_free and "number" in field.get("type", ()) and type(value) in (int, float):
            alike = (one for one in readings(text) if int(f"{one[0]}{one[1]}") == abs(value))
            meant = {float(f"{whole}.{part}") for whole, part in alike if part}
            if len(meant) == 1 and abs(value) not in numbers:
                mended[name] = math.copysign(meant.pop(), value)
    return mended


def not_in_text(schema: Mapping[str, Any], fields: Mapping[str, Any], text: str) -> Iterator[str]:
    """The fields whose strings or numbers the model may have made up."""
    words, numbers = " ".join(text.casefold().split()), numbers_in(text)
    for name, value in fields.items():
        field = schema["properties"].get(name)
        if isinstance(field, Mapping) and field.keys() & {"enum", "const"}:
            continue
        for one in value if isinstance(value, list) else [value]:
            is_number = isinstance(one, int | float) and not isinstance(one, bool)
            if (isinstance(one, str) and " ".join(one.casefold().split()) not in words) or (
                is_number and abs(one) not in numbers
            ):
                yield name
                break
