"""The routes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

import crosshead

from ..declarations.classify import ZERO_SHOT_NAMES
from ..tasks.tool_chat import format_of
from . import events, pages, shapes
from .bodies import narrowed
from .endpoints import Endpoint
from .limits import Limits, RequestError
from .metrics import Metrics
from .middleware import Admission, ModelRoute
from .models import ServedModel, able_to
from .openai import requests
from .openai import shapes as openai_shapes
from .openai.routes import OpenAI
from .protocol import exchange_for
from .refusals import error_reply, openai_error, shape_at, tei_error
from .routing import Described, Router
from .scheduler import Scheduler
from .settings import PREFIX, Settings
from .tei.requests import OPERATIONS
from .tei.routes import Tei

OTHER_NAMES = {"embed": ("sentence-similarity",)}  # of a task, in URLs
TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")


def application(models: Sequence[ServedModel], settings: Settings) -> ASGIApp:
    """The whole server, which needs the connections of `connections.py` under it."""
    limits, metrics = settings.limits, Metrics()
    scheduler = Scheduler(models, metrics)

    @asynccontextmanager
    async def running(_: FastAPI) -> AsyncIterator[None]:
        scheduler.start()
        yield  # until the server has answered all that it accepted
        scheduler.stop()

    key = "Press **Authorize**, and give the API key." if settings.api_key else "No key is needed."
    app = FastAPI(
        title="Crosshead",
        version=crosshead.__version__,
        description=f"A request may have {limits.body_bytes:,} bytes and {limits.inputs} inputs. "
        f"{limits.queue} may wait at once. The **Schema** tab of a route explains its parameters. "
        f"{key}",
        servers=[{"url": "."}],  # wherever a proxy has put the description
        lifespan=running,
        docs_url=None,  # FastAPI's own pages fetch their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={RequestError: refused, HTTPException: wrong_route},
    )
    router = Router(app, bool(settings.api_key))
    for model in models:
        add_tasks(router, model, model is models[0], scheduler, limits)
    add_openai(router, OpenAI(models, scheduler, limits), [""], described=True)
    add_tei(router, Tei(models, scheduler, limits), "", described=True)
    for model in models:  # for clients that are given a URL, and no model's name
        base = f"/models/{model.alias}"
        bases = [base, *(f"{base}/{name}" for name in model.listed if name == "chat")]
        add_openai(router, OpenAI([model], scheduler, limits), bases, described=False)
        add_tei(router, Tei([model], scheduler, limits), f"/tei/{model.alias}", described=False)
    add_status(router, models, scheduler, metrics, settings.path_prefix)

    public = [*pages.add(app), "/health", "/openapi.json"]
    admission = Admission(app, router.routes, public, settings, metrics)
    if not settings.origins:
        return admission
    return CORSMiddleware(
        admission,
        allow_origins=settings.origins,
        allow_methods=("GET", "POST"),
        allow_headers=("*",),
        expose_headers=("Retry-After", *(f"Crosshead-{name}" for name in events.HEADERS)),
    )


def add_tasks(
    router: Router, model: ServedModel, is_first: bool, scheduler: Scheduler, limits: Limits
) -> None:
    base = f"/models/{model.alias}"
    for name, task in model.tasks.items():
        names = [name, task.declaration.hub_name, *OTHER_NAMES.get(name, ())]
        names += ZERO_SHOT_NAMES if model.zero_shot and name == "classify" else ()
        paths = [f"{base}/{one}" for one in names if one]
        paths += [base, *["/"] * is_first] if task is model.first else []
        endpoint, exchange = Endpoint(task, scheduler, limits), exchange_for(task.declaration)
        about = view = None
        if name in model.listed:
            body, view_body = (exchange.described(task, limits, one) for one in (False, True))
            example, reply = exchange.example(task), exchange.reply_type(task)
            summary = exchange.summary or task.declaration.summary
            about = Described(model.alias, summary, body, example, reply)
            summary = "The attention view of one input, as HTML"
            view = Described(model.alias, summary, view_body, example, None)
        router.post(paths, ModelRoute(endpoint.predict, model.alias, name), about)
        router.post([f"{paths[0]}/view"], ModelRoute(endpoint.view, model.alias, "view"), view)


def add_openai(router: Router, openai: OpenAI, bases: Sequence[str], described: bool) -> None:
    chats: list[Any] = [model.tasks["chat"] for model in able_to(openai.models, "chat")]
    chat = requests.chat_request(openai.limits)
    if not any(list(map(format_of, chats))):  # each now, and not while a request waits
        chat = narrowed(chat, "ChatRequest", frozenset((name, None) for name in TOOL_FIELDS))
    question = {"messages": [{"role": "user", "content": "Name a fruit."}], "max_tokens": 16}
    completion = requests.completion_request(openai.limits), {"prompt": "Once upon a time"}
    embedding = requests.EmbeddingsRequest, {"input": "A warm, funny film."}
    operations: dict[str, Any] = {
        "chat": ("chat/completions", "Reply", chat, question, openai_shapes.ChatCompletion),
        "generate": ("completions", "Continue a text", *completion, openai_shapes.Completion),
        "embed": ("embeddings", "A vector for each text", *embedding, openai_shapes.Embeddings),
    }
    for task, (path, summary, body, example, reply) in operations.items():
        about = None
        if described and (able := able_to(openai.models, task)):
            about = Described("OpenAI", summary, body, {"model": able[0].alias, **example}, reply)
        route = ModelRoute(getattr(openai, task), "", task, openai_error)
        router.post([f"{base}/v1/{path}" for base in bases], route, about)

    async def list_models() -> Any:
        return openai.list_models()

    async def describe_model(name: str) -> Any:
        return openai.describe(name)

    paths, group = [f"{base}/v1/models" for base in bases], "OpenAI" if described else None
    router.get(paths, list_models, group, "The models", openai_shapes.Models)
    router.get([f"{path}/{{name:path}}" for path in paths], describe_model, None, reply=dict)


def add_tei(router: Router, tei: Tei, base: str, described: bool) -> None:
    for name, one in OPERATIONS.items():
        model, about = tei.model_for(name), None
        if model and described:
            about = Described(
                "TEI", f"{one.summary}, by {model.alias}", one.body, one.example, one.reply
            )
        route = ModelRoute(getattr(tei, name), model.alias if model else "", name, tei_error)
        router.post([f"{base}/{name}"], route, about)

    async def info() -> Any:
        return tei.info()

    paths = [f"{base}/info"] + [f"/models/{tei.models[0].alias}/info"] * bool(base)
    router.get(paths, info, "TEI" if described else None, "The model and its limits", shapes.Info)


def add_status(
    router: Router, models: Sequence[ServedModel], scheduler: Scheduler, metrics: Metrics, own: str
) -> None:
    """`own` is the server's path prefix."""
    about: Any = {"tags": ["Server"], "responses": {200: {"model": shapes.Health}}}

    @router.app.head("/health", include_in_schema=False)
    @router.app.get("/health", summary="Whether the server can take requests", **about)
    async def health() -> Any:
        if not scheduler.alive:
            raise RequestError(503, "The thread that runs the models has stopped.")
        return {"status": "ok"}

    async def list_models(request: Request) -> Any:
        forwarded = request.headers.get("x-forwarded-prefix", "").rstrip("/")
        prefix = own or (forwarded if PREFIX.fullmatch(forwarded) else "")
        return [model.description(prefix) for model in models]

    async def report_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    router.get([f"/tei/{model.alias}/health" for model in models], health, None, reply=dict)
    summary = "The models, with the URL of each task"
    router.get(["/models"], list_models, "Server", summary, list[shapes.Served])
    router.get(["/metrics"], report_metrics, "Server", "For Prometheus")


async def refused(request: Request, error: RequestError) -> Response:
    return error_reply(shape_at(request.scope["path"]), error)


async def wrong_route(request: Request, error: HTTPException) -> Response:
    message = f"{error.detail}. GET /models lists the URLs to POST to, and /docs every route."
    message += " OpenAI's base URL ends in /v1."
    shape = shape_at(request.scope["path"])
    return error_reply(shape, RequestError(error.status_code, message), error.headers)
