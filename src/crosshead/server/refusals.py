"""Errors: from the library's to a request's, and from that to each protocol's reply."""

import re
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from starlette.responses import JSONResponse, Response

from ..errors import CrossheadError, InputError, logger
from ..options import options_of
from ..tasks.generate import ContextError
from ..tasks.task import Task
from ..tasks.tool_chat import ToolError
from .limits import RequestError

HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
TEI_TYPES = {424: "Backend", 429: "Overloaded", 500: "Backend", 503: "Unhealthy"}
OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class Naming(NamedTuple):
    """What a protocol calls the parts of a request."""

    inputs: str = "inputs"
    indexed: bool = True  # whether the library's inputs are the request's, one for one
    options: str | None = "parameters"  # None where they stand beside the inputs
    names: Mapping[str, str] = {}  # of the options that it spells in its own way


HUB = Naming()


def request_error(task: Task[Any], error: Exception, naming: Naming = HUB) -> Exception:
    """The library's error as a reply, with each option under its name in a request."""
    if not isinstance(error, CrossheadError):
        return error
    options = options_of(task.declaration.options)
    names = {name: one.http.get("name", name) for name, one in options.items()} | dict(naming.names)
    mentioned = next((names.get(name, name) for name in error.options), naming.inputs)
    field, problem = naming.options or mentioned, error
    if isinstance(error, ToolError):
        field = "tools"
    if isinstance(error, InputError):
        field, problem = naming.inputs + f"[{error.index}]" * naming.indexed, error.problem
    message = problem.message.spelled(lambda option: names.get(option.name, option.name))
    for folder in (task.checkpoint.folder, task.checkpoint.base_folder):
        message = message.replace(str(folder.absolute()), task.checkpoint.name)
    code = "context_length_exceeded" if isinstance(problem, ContextError) else None
    return RequestError(422, f"{field}: {message[:1000]}", code)


def refusal(error: BaseException) -> RequestError:
    """Any error as a reply. A failure is logged without its message, which may quote a user."""
    if isinstance(error, RequestError):
        return error
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s at:\n%s", type(error).__name__, frames)
    return RequestError(500, "The model failed on this request. The server's log says where.")


Shape = Callable[[RequestError], tuple[int, dict[str, Any]]]  # gives a status and a body


def hub_error(error: RequestError) -> tuple[int, dict[str, Any]]:
    return error.status, {"error": error.message}


def tei_error(error: RequestError) -> tuple[int, dict[str, Any]]:
    kind = TEI_TYPES.get(error.status, "Validation")
    return error.status, {"error": error.message, "error_type": kind}


def openai_error(error: RequestError) -> tuple[int, dict[str, Any]]:
    field = re.match(r"([\w.\[\]]+): ", error.message)
    kind = "rate_limit_error" if error.status == 429 else "invalid_request_error"
    about = {
        "message": error.message,
        "type": "server_error" if error.status >= 500 else kind,
        "param": field and field[1],
        "code": error.code or OPENAI_CODES.get(error.status),
    }
    return 400 if error.status == 422 else error.status, {"error": about}


def shape_at(path: str) -> Shape:
    """For a path that runs no model."""
    return openai_error if re.match(r"(/models/.+)?/v1/", path) else hub_error


def error_reply(
    shape: Shape, error: RequestError, headers: Mapping[str, str] | None = None
) -> Response:
    status, body = shape(error)
    return JSONResponse(body, status, HEADERS.get(status, headers))
