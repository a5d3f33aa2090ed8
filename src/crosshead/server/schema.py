"""The OpenAPI description. FastAPI does not read the bodies, so it must be told of them."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from .limits import Limits
from .protocol import EXCHANGES

REFERENCE = "#/components/schemas/{model}"
ERRORS = {
    "401": "The API key is missing or wrong",
    "413": "The request is too large",
    "422": "A field is wrong, and the error names it",
    "429": "The queue is full; see Retry-After",
}
ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}


def request_body(task: str) -> dict[str, Any]:
    schema = {"$ref": REFERENCE.format(model=EXCHANGES[task].kind.__name__)}
    error = {"application/json": {"schema": ERROR}}
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        "responses": {
            status: {"description": why, "content": error} for status, why in ERRORS.items()
        },
    }


def describe(app: FastAPI, limits: Limits) -> dict[str, Any]:
    app.description = (
        f"A request may have {limits.body_bytes:,} bytes and {limits.inputs} inputs, and ask for "
        f"{limits.new_tokens:,} new tokens and {limits.beams} beams. "
        f"{limits.queue} may wait at once."
    )
    kinds: Any = [(exchange.kind, "validation") for exchange in EXCHANGES.values()]
    description = app.openapi()
    description["components"] = {
        "schemas": models_json_schema(kinds, ref_template=REFERENCE)[1]["$defs"]
    }
    app.openapi = lambda: description  # type: ignore[method-assign]
    return description
