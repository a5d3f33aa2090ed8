"""The pages for people: one to try the models, and one that lays out the OpenAPI description."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from fastapi import FastAPI, Response

from ..viewing.page import script_hash

BOUNDS = {"minimum": "from", "maximum": "up to", "maxItems": "of at most"}


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def add(app: FastAPI, description: dict[str, Any]) -> None:
    # The attention view is shown in a frame, which inherits this policy.
    policy = (
        f"default-src 'none'; script-src 'self' 'sha256-{script_hash()}'; connect-src 'self'; "
        "style-src 'unsafe-inline'; img-src data:"
    )
    frame = Template(asset("frame.html"))

    def serve(path: str, content: str, kind: str) -> None:
        async def page() -> Response:
            return Response(content, media_type=kind, headers={"Content-Security-Policy": policy})

        app.add_api_route(path, page, include_in_schema=False)

    serve("/", frame.substitute(content=asset("try.html")), "text/html")
    serve("/page.js", asset("try.js"), "text/javascript")
    serve("/docs", frame.substitute(content="\n".join(reference(description))), "text/html")


def reference(description: dict[str, Any]) -> Iterator[str]:
    yield f"<p>{escape(description['info']['description'])}"
    yield 'For programs: <a href="openapi.json">openapi.json</a>.</p>'
    schemas = description["components"]["schemas"]
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            yield f"<h2><code>{method.upper()} {escape(path)}</code></h2>"
            yield f"<p>{escape(operation['summary'])}</p>"
            if "requestBody" in operation and not path.endswith("/view"):
                body = operation["requestBody"]["content"]["application/json"]["schema"]
                rows = (
                    f"<tr><td><code>{escape(name)}</code></td><td>{escape(kind)}</td></tr>"
                    for name, kind in fields(body, schemas)
                )
                yield f"<table>{''.join(rows)}</table>"


def fields(
    schema: dict[str, Any], schemas: dict[str, Any], path: str = ""
) -> Iterator[tuple[str, str]]:
    for name, own in resolved(schema, schemas).get("properties", {}).items():
        if "$ref" in own:
            yield from fields(own, schemas, f"{path}{name}.")
        else:
            default = own.get("default")
            default = "" if default in (None, []) else f"; by default {str(default).lower()}"
            yield path + name, in_words(own, schemas) + default


def resolved(schema: dict[str, Any], schemas: dict[str, Any]) -> dict[str, Any]:
    return schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def in_words(schema: dict[str, Any], schemas: dict[str, Any]) -> str:
    schema = resolved(schema, schemas)
    if "anyOf" in schema:
        return " or ".join(
            in_words(one, schemas) for one in schema["anyOf"] if one != {"type": "null"}
        )
    if "enum" in schema or "const" in schema:
        return " or ".join(str(one).lower() for one in schema.get("enum") or [schema["const"]])
    if "properties" in schema:
        return "{" + ", ".join(schema["properties"]) + "}"
    kind = f"[{in_words(schema['items'], schemas)}, …]" if "items" in schema else schema["type"]
    return " ".join(
        [kind, *(f"{words} {schema[key]:g}" for key, words in BOUNDS.items() if key in schema)]
    )
