"""Adds routes to the application and to its OpenAPI description."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fastapi import Body, Depends, FastAPI, Response
from fastapi.security import HTTPBearer

from ..options import keyword, with_parameters
from . import shapes
from .middleware import ModelRoute
from .openai.shapes import OpenAIError
from .refusals import Shape, hub_error, openai_error, tei_error

ERROR_SHAPES: dict[Shape, Any] = {
    hub_error: shapes.Error,
    tei_error: shapes.TeiError,
    openai_error: OpenAIError,
}
KEY = "The key that the server was started with, as CROSSHEAD_API_KEY or --api-key."


@dataclass(frozen=True)
class Described:
    """How a route that runs a model appears at /docs."""

    group: str
    summary: str
    body: Any
    example: dict[str, Any]
    reply: Any  # None for a page


@dataclass
class Router:
    app: FastAPI
    has_key: bool
    routes: dict[str, ModelRoute] = field(default_factory=dict)

    def post(self, paths: Sequence[str], route: ModelRoute, about: Described | None) -> None:
        """Only the first path is described. The middleware calls the handler, and not FastAPI."""
        self.routes |= dict.fromkeys(paths, route)
        for path in paths[bool(about) :]:  # so that a GET is told that it has the wrong method
            self.app.router.add_route(path, route.handler, ["POST"], include_in_schema=False)
        if about is None:
            return
        example = Body(openapi_examples={"A minimal request": {"value": about.example}})
        described = with_parameters(route.handler, [keyword("body", about.body, example)])
        page = {"content": {"text/html": {"schema": {"type": "string"}}}}
        reply = {"description": "The result"} | ({"model": about.reply} if about.reply else page)
        self.app.post(
            paths[0],
            summary=about.summary,
            tags=[about.group],
            responses={200: reply} | self._errors(route.shape),
            dependencies=self._key(),
            **({} if about.reply else {"response_class": Response}),  # type: ignore[arg-type]
        )(described)

    def get(
        self,
        paths: Sequence[str],
        handler: Callable[..., Any],
        group: str | None,
        summary: str = "",
        reply: Any = None,
    ) -> None:
        """Add a route that needs the key and runs no model. With no group, it is not described."""
        about: Any = {"summary": summary, "tags": [group], "dependencies": self._key()}
        about |= {"responses": {200: {"model": reply}}} if reply else {"response_class": Response}
        for path in paths:
            shown = bool(group) and path == paths[0]
            self.app.get(path, include_in_schema=shown, response_model=None, **about)(handler)

    def _key(self) -> list[Any]:
        return [Depends(HTTPBearer(description=KEY))] if self.has_key else []

    def _errors(self, shape: Shape) -> dict[int | str, Any]:
        # Without a 4XX or a 422, FastAPI would describe an error of its own that never comes.
        wrong = "4XX" if shape is openai_error else 422
        errors: dict[int | str, str] = (
            {401: "The API key is missing or wrong"} if self.has_key else {}
        )
        errors |= {413: "The request is too large", 429: "The queue is full; see Retry-After"}
        errors[wrong] = "A field is wrong, and the error names it"
        model = ERROR_SHAPES[shape]
        return {status: {"description": why, "model": model} for status, why in errors.items()}
