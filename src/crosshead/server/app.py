"""The routes."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

import crosshead

from . import pages
from .endpoints import Endpoint
from .gate import Gate, Work, error_reply
from .limits import Limits, RefusalError
from .metrics import Metrics
from .models import Served
from .protocol import EXCHANGES
from .scheduler import Scheduler
from .schema import describe, request_body

PUBLIC = ("/", "/page.js", "/health", "/docs", "/openapi.json")
ZERO_SHOT = ("zero-shot", "zero-shot-classification")


def application(
    models: Sequence[Served], limits: Limits, api_key: str | None = None, access_log: bool = False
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
        lifespan=running,
        docs_url=None,  # FastAPI's own pages fetch their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={RefusalError: refused, HTTPException: misrouted},
    )
    routes: dict[str, Work] = {}

    def post(
        paths: Sequence[str], handler: Callable[..., Any], labels: tuple[str, str], **about: Any
    ) -> None:
        for path in paths:
            app.add_api_route(
                path, handler, methods=["POST"], include_in_schema=path == paths[0], **about
            )
            routes[path] = Work(handler, *labels)

    for model in models:
        for place, (name, task) in enumerate(model.tasks.items()):
            endpoint, base = Endpoint(task, scheduler, limits), f"/models/{model.alias}"
            names = [name, EXCHANGES[name].hub_name, *(ZERO_SHOT if model.zero_shot else ())]
            paths = [f"{base}/{one}" for one in names]
            paths += [] if place else [base, "/"] if model is models[0] else [base]
            body = request_body(name)
            post(
                paths,
                endpoint.predict,
                (model.alias, name),
                summary=f"{name} with {model.alias}",
                openapi_extra=body,
            )
            post(
                [f"{paths[0]}/view"],
                endpoint.view,
                (model.alias, "view"),
                summary="The attention view of one input, as HTML",
                openapi_extra=body,
            )

    @app.head("/health", include_in_schema=False)
    @app.get("/health", summary="Whether the server can take requests")
    async def health() -> dict[str, str]:
        if not scheduler.alive:
            raise RefusalError(503, "The thread that runs the models has stopped.")
        return {"status": "ok"}

    @app.get("/models", summary="The models, each with the URL of each of its tasks")
    async def listed() -> list[dict[str, Any]]:
        return [
            {
                "alias": model.alias,
                "precision": next(iter(model.tasks.values())).precision,
                "tasks": {name: f"/models/{model.alias}/{name}" for name in model.tasks}
                | ({ZERO_SHOT[0]: f"/models/{model.alias}/classify"} if model.zero_shot else {}),
            }
            for model in models
        ]

    @app.get("/metrics", summary="For Prometheus", response_class=Response)
    async def measured() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    pages.add(app, describe(app, limits))
    return Gate(
        app,
        routes=routes,
        public=PUBLIC,
        limits=limits,
        metrics=metrics,
        api_key=api_key,
        access_log=access_log,
    )


async def refused(request: Request, error: RefusalError) -> Response:
    return error_reply(error.status, error.message)


async def misrouted(request: Request, error: HTTPException) -> Response:
    message = f"{error.detail}. GET /models lists the URLs to POST to."
    return error_reply(error.status_code, message, error.headers)
