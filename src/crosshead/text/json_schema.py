"""Turns a JSON Schema into llguidance's grammar, or says why it cannot be followed."""

import json
from collections.abc import Mapping
from typing import Any

from llguidance import LLMatcher

from ..errors import OptionError

MAX_SCHEMA_CHARACTERS = 100_000
# With one way to write the spaces, a model cannot spend its tokens on them.
LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
LAYOUT |= {"whitespace_pattern": None, "lenient": False, "coerce_one_of": False}


def grammar_of(schema: Mapping[str, Any]) -> str:
    """The schema's grammar. Raises if the schema is invalid or has an unsupported keyword."""
    try:
        written = json.dumps(schema, allow_nan=False)
        if len(written) > MAX_SCHEMA_CHARACTERS:
            raise ValueError(f"it has over {MAX_SCHEMA_CHARACTERS:,} characters")
        grammar = LLMatcher.grammar_from_json_schema(written, overrides=LAYOUT)
        if problem := LLMatcher.validate_grammar(grammar):
            raise ValueError(problem.splitlines()[0][:300])
    except (RecursionError, TypeError, ValueError) as error:
        raise OptionError("{schema} is invalid or unsupported: {}.", error) from error
    return grammar


def closed(schema: Mapping[str, Any]) -> dict[str, Any]:
    """An object's schema without unlisted properties, which a model would otherwise make up."""
    properties, required = schema.get("properties"), schema.get("required") or ()
    listed = isinstance(properties, Mapping) and isinstance(required, list | tuple)
    listed = listed and set(map(str, required)) <= schema["properties"].keys()
    listed &= not schema.keys() & {"allOf", "anyOf", "oneOf", "$ref", "minProperties"}
    return {"additionalProperties": not listed, **schema}


def in_lark(schema: Mapping[str, Any]) -> str:
    """The schema as a part of a grammar in Lark."""
    layout = {name: value for name, value in LAYOUT.items() if value is not None}
    return f"%json {json.dumps({**schema, 'x-guidance': layout})}"
