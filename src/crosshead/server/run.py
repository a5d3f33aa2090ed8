"""Starts the server, and shuts it down gracefully."""

import gc
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress

import uvicorn

from ..errors import CrossheadError, logger
from ..runtime.settings import Runtime
from .app import application
from .limits import BODY_SECONDS, Limits
from .models import load_all, parse_aliases

KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it is the one to hang up
BACKLOG = 2048
YOUNG_OBJECTS = 700  # Python's own default


def run(
    models: Sequence[str],
    runtime: Runtime,
    host: str,
    port: int,
    limits: Limits,
    api_key: str | None,
    access_log: bool,
) -> None:
    names = parse_aliases(models)
    with bind(host, port) as listener:  # before the models, so that a port in use is found at once
        served = load_all(names, runtime)
        config = uvicorn.Config(
            application(served, limits, api_key, access_log),
            log_level="error",
            access_log=False,  # its lines hold whatever a client put in a URL
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            backlog=BACKLOG,
            ws="none",
        )
        listener.listen(BACKLOG)
        address, port = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        for model in served:
            for task in model.tasks:
                logger.info("%s/models/%s/%s", url, model.alias, task)
        if not api_key and not ipaddress.ip_address(address).is_loopback:
            logger.warning("Anyone who can reach this machine may use it. Set CROSSHEAD_API_KEY.")
        logger.info("Serving at %s", url)
        # A failed request can leave its body in a cycle. Look often, but not at the models.
        gc.collect()
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has finished
            uvicorn.Server(config).run([listener])


def bind(host: str, port: int) -> socket.socket:
    # asyncio switches Nagle's delay off only on a socket that names its protocol.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, proto=socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # drops a client that has stopped reading
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, BODY_SECONDS * 1000)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise CrossheadError(
            f"{host}:{port} cannot be used ({error.strerror}). Choose another --port or --host."
        ) from error
    return listener
