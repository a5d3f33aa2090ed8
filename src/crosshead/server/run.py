"""Starts the server, and shuts it down gracefully."""

import gc
import ipaddress
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import uvicorn

from ..errors import CrossheadError, logger
from ..runtime.settings import Runtime
from .app import application
from .connections import BACKLOG, Connection, most_connections
from .event_loop import serve
from .limits import BODY_SECONDS
from .models import load_all, parse_aliases
from .settings import Settings

KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it is the one to hang up
YOUNG_OBJECTS = 700  # Python's own default


def run(models: Sequence[str], runtime: Runtime, host: str, port: int, settings: Settings) -> None:
    names = parse_aliases(models)
    with bind(host, port) as listener:  # before the models, so that a port in use is found at once
        served = load_all(names, runtime)
        config = uvicorn.Config(
            application(served, settings),
            http=Connection,
            log_level="error",
            access_log=False,  # its lines hold whatever a client put in a URL
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            backlog=BACKLOG,
            ws="none",
        )
        most_connections()
        with naming_the_port(host, port):  # another server may have begun to listen meanwhile
            listener.listen(BACKLOG)
        address, port = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        for model in served:
            for task in model.listed:
                logger.info("%s/models/%s/%s", url, model.alias, task)
        if not settings.api_key and not ipaddress.ip_address(address).is_loopback:
            logger.warning("Anyone who can reach this machine may use it. Set CROSSHEAD_API_KEY.")
        logger.info("Serving at %s", url)
        # A failed request can leave its body in a cycle. Look often, but not at the models.
        gc.collect()
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has finished
            serve(uvicorn.Server(config), listener)


def bind(host: str, port: int) -> socket.socket:
    # asyncio switches Nagle's delay off only on a socket that names its protocol.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, proto=socket.IPPROTO_TCP)
    # On Windows, SO_REUSEADDR would let a second server bind a port that is in use.
    sharing = getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR)
    with naming_the_port(host, port), ExitStack() as unless_bound:
        unless_bound.callback(listener.close)
        listener.setsockopt(socket.SOL_SOCKET, sharing, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # drops a client that has stopped reading
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, BODY_SECONDS * 1000)
        listener.bind((host, port))
        unless_bound.pop_all()
    return listener


@contextmanager
def naming_the_port(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrossheadError(
            f"{host}:{port} cannot be used ({error.strerror}). Choose another --port or --host."
        ) from error
