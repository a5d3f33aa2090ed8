"""The `serve` command."""

from importlib.util import find_spec
from typing import Annotated, Any

from typer import Option

from ..declarations.shared import RuntimeOptions
from ..errors import CrossheadError
from ..server.limits import Limits
from ..server.settings import Settings, checked_key, checked_origin, checked_prefix
from .flags import with_flags

NEEDED = ("fastapi", "fastapi_offline", "httptools", "prometheus_client", "re2", "uvicorn")


@with_flags(RuntimeOptions)
def serve(
    model: Annotated[
        list[str],
        Option(metavar="[ALIAS=]MODEL", help="A folder or a hub name. Repeat it for more models."),
    ],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    api_key: Annotated[
        str | None,
        Option(envvar="CROSSHEAD_API_KEY", help="What clients must send as a bearer token."),
    ] = None,
    cors: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let a web app at this origin call it. Repeat it for more."),
    ] = None,
    path_prefix: Annotated[
        str, Option(help="Such as /crosshead, if a proxy leaves that on each path.")
    ] = "",
    max_queue: Annotated[int, Option(min=1, help="Requests held at once.")] = Limits.queue,
    max_body_bytes: Annotated[int, Option(min=1, help="The largest request.")] = Limits.body_bytes,
    max_inputs: Annotated[int, Option(min=1, help="Texts in one request.")] = Limits.inputs,
    max_new_tokens: Annotated[
        int, Option(min=1, help="The most that a request may ask for.")
    ] = Limits.new_tokens,
    max_beams: Annotated[int, Option(min=1, help="The same for beams, and for n.")] = Limits.beams,
    access_log: Annotated[
        bool, Option("--access-log", help="Log each request's route, status and time.")
    ] = False,
    **options: Any,
) -> None:
    """Serve models over HTTP, in the protocols of OpenAI, Hugging Face and TEI."""
    if not all(map(find_spec, NEEDED)):
        raise CrossheadError('The server is an extra. In the clone, run: pip install ".[server]"')
    limits = Limits(max_queue, max_body_bytes, max_inputs, max_new_tokens, max_beams)
    origins, prefix = list(map(checked_origin, cors or ())), checked_prefix(path_prefix)
    settings = Settings(limits, checked_key(api_key), access_log, origins, prefix)
    from ..runtime.settings import Runtime
    from ..server.run import run

    run(model, Runtime(**options), host, port, settings)
