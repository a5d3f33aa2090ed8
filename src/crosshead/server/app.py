"""The routes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Body, Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

import crosshead

from ..declarations.classify import ZERO_SHOT_NAMES
from ..options import keyword, with_parameters
from ..tasks.task import Task
from . import pages
from .endpoints import Endpoint
from .limits import Limits, RequestError
from .metrics import Metrics
from .middleware import Admission, ModelRoute, error_reply
from .models import ServedModel
from .protocol import exchange_for
from .scheduler import Scheduler

ERRORS = {
    401: "The API key is missing or wrong",
    413: "The request is too large",
    422: "A field is wrong, and the error names it",
    429: "The queue is full; see Retry-After",
}


class Error(BaseModel):
    error: str


def application(
    models: Sequence[ServedModel], limits: Limits, api_key: str | None, access_log: bool
) -> ASGIApp:
    metrics = Metrics()
    scheduler = Scheduler(models, metrics)

    @asynccontextmanager
    async def running(_: FastAPI) -> AsyncIterator[None]:
        scheduler.start()
        yield  # until the server has answered all that it accepted
        scheduler.stop()

    app = FastAPI(
        title="Crosshead",
        version=crosshead.__version__,
        description=f"A request may have {limits.body_bytes:,} bytes and {limits.inputs} inputs. "
        f"{limits.queue} may wait at once. The **Schema** tab of a route explains its parameters.",
        lifespan=running,
        docs_url=None,  # FastAPI's own pages fetch their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={RequestError: refused, HTTPException: wrong_route},
    )
    routes: dict[str, ModelRoute] = {}
    errors: Any = {status: {"description": why, "model": Error} for status, why in ERRORS.items()}
    key = [Depends(HTTPBearer())] if api_key else []

    def post(paths: Sequence[str], route: ModelRoute, task: Task[Any], summary: str) -> None:
        exchange = exchange_for(task.declaration)
        body, _ = exchange.schema(task.declaration, limits)
        # The middleware calls the handler. FastAPI only describes the route, from this signature.
        example = Body(openapi_examples={"A minimal request": {"value": exchange.example(task)}})
        described = with_parameters(route.handler, [keyword("body", body, example)])
        about: Any = {"summary": summary, "responses": errors, "dependencies": key}
        for path in paths:
            app.post(path, include_in_schema=path == paths[0], **about)(described)
            routes[path] = route

    for model in models:
        for place, (name, task) in enumerate(model.tasks.items()):
            endpoint, base = Endpoint(task, scheduler, limits), f"/models/{model.alias}"
            names = [name, task.declaration.hub_name, *(ZERO_SHOT_NAMES if model.zero_shot else ())]
            paths = [f"{base}/{one}" for one in names if one]
            paths += [] if place else [base, "/"] if model is models[0] else [base]
            route = ModelRoute(endpoint.predict, model.alias, name)
            post(paths, route, task, task.declaration.summary)
            view = ModelRoute(endpoint.view, model.alias, "view")
            post([f"{paths[0]}/view"], view, task, "The attention view of one input, as HTML")

    @app.head("/health", include_in_schema=False)
    @app.get("/health", summary="Whether the server can take requests")
    async def health() -> dict[str, str]:
        if not scheduler.alive:
            raise RequestError(503, "The thread that runs the models has stopped.")
        return {"status": "ok"}

    @app.get("/models", summary="The models, with the URL of each task", dependencies=key)
    async def list_models() -> list[dict[str, Any]]:
        return [model.description() for model in models]

    @app.get("/metrics", summary="For Prometheus", response_class=Response, dependencies=key)
    async def report_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    public = [*pages.add(app), "/health", "/openapi.json"]
    return Admission(app, routes, public, limits, metrics, api_key, access_log)


async def refused(request: Request, error: RequestError) -> Response:
    return error_reply(error.status, error.message)


async def wrong_route(request: Request, error: HTTPException) -> Response:
    message = f"{error.detail}. GET /models lists the URLs to POST to."
    return error_reply(error.status_code, message, error.headers)
