"""The declarations of `chat` and `extract`, which need an instruction model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Annotated, Any, Literal

from ..data.column_names import TaskInputs
from ..errors import OptionError
from ..options import Option, Strings
from .declaration import CallOptions, Declaration, Fields, Result
from .generation import (
    GenerateOptions,
    Generation,
    LengthOptions,
    SchemaOptions,
    check_schema,
    unchecked,
)

CHAT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FIELD_TYPES: dict[str, dict[str, Any]] = {
    **{name: {"type": [name, "null"]} for name in ("string", "number", "integer", "boolean")},
    "list": {"type": "array", "items": {"type": "string"}},
}
OTHER_SPELLINGS = {"": "string", "text": "string", "str": "string", "float": "number"}
OTHER_SPELLINGS |= {"int": "integer", "bool": "boolean"}


class ChatOptions(GenerateOptions, total=False):
    system: Annotated[
        str | None,
        Option("Instructions that go before the conversation.", http={"characters": (0, 10**5)}),
    ]
    think: Annotated[bool | None, Option("Let a thinking model reason first. By default, it does.")]


class ExtractOptions(SchemaOptions, LengthOptions, CallOptions, total=False):
    fields: Annotated[
        Strings | None,
        Option(
            "Names with types, as in name,amount:number,paid:boolean,mood:happy|angry,items:list.",
            limits=(1, 100),
            separator=",",
        ),
    ]


@dataclass(frozen=True, kw_only=True)
class Reply(Generation):
    """The result of `chat`.

    text: The assistant's answer.
    reasoning: What a thinking model wrote before that, or else None.
    score: The log-probability of all that it wrote, under the length penalty.
    finish_reason: "length" if a limit cut the reply off, and otherwise "stop".
    grounding, needs_review: None and False, since a reply has no source to be checked against.
    """

    reasoning: str | None = None


@dataclass(frozen=True, kw_only=True)
class Extraction(Result):
    """The result of `extract`.

    fields: The values by name, or None if the text was empty or the output was cut off.
    finish_reason: "length" if a limit cut the output off, and otherwise "stop".
    """

    fields: dict[str, Any] | None
    finish_reason: Literal["stop", "length"] = "stop"


def extraction_schema(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The JSON Schema of an object, from `schema` or `fields`."""
    if ("schema" in options) == ("fields" in options):
        raise OptionError("Say what to extract, with either {fields} or {schema}.")
    if "schema" in options:
        properties = options["schema"].get("properties")
        if (
            not properties
            or not isinstance(properties, Mapping)
            or options["schema"].get("type", "object") != "object"
        ):
            raise OptionError('{schema} must be of the type "object", and have "properties".')
        return {**options["schema"], "type": "object"}
    named = [[part.strip() for part in field.partition(":")[::2]] for field in options["fields"]]
    properties = {name: field_schema(kind) for name, kind in named}
    if "" in properties or len(properties) < len(named):
        raise OptionError("Each of {fields} needs a name of its own.")
    return {"type": "object", "properties": properties, "required": list(properties)}


def field_schema(kind: str) -> dict[str, Any]:
    """Null is allowed, or the model would have to invent what the text does not say."""
    if "|" in kind:
        return {"enum": [*dict.fromkeys(filter(None, map(str.strip, kind.split("|")))), None]}
    if (name := OTHER_SPELLINGS.get(kind.lower(), kind.lower())) not in FIELD_TYPES:
        types = ", ".join(FIELD_TYPES)
        raise OptionError("{fields} has no type {!r}. Use {}, or choices as in a|b.", kind, types)
    return FIELD_TYPES[name]


def field_columns(result: Fields, options: Mapping[str, Any]) -> Fields:
    """A column for each field. One that has the name of a column of ours gets a prefix."""
    found, ours = result["fields"] or {}, {**result}
    del ours["fields"]
    names = extraction_schema(options)["properties"]
    return {
        f"field_{name}" if name in (*ours, "error") else name: found.get(name) for name in names
    } | ours


CHAT = Declaration(
    name="chat",
    summary="Reply as an assistant, to a text or in a conversation.",
    implementation="crosshead.tasks.chat:Chat",
    options=ChatOptions,
    inputs=TaskInputs(messages=True),
    result=Reply,
    hidden_columns=unchecked,
    plain=itemgetter("text"),
    streams=True,
    check=check_schema,
    default_model=CHAT_MODEL,
)
EXTRACT = Declaration(
    name="extract",
    summary="Pull typed fields out of each text.",
    implementation="crosshead.tasks.extract:Extractor",
    options=ExtractOptions,
    result=Extraction,
    plain=lambda result: json.dumps(result["fields"], ensure_ascii=False),
    columns=field_columns,
    check=lambda options: check_schema({"schema": extraction_schema(options)}),
    default_model=CHAT_MODEL,
)
