"""Joins a cluster, or starts one that nothing outside this machine can reach or hear of."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import node, ray_constants

from ..errors import CrossheadError
from ..runtime.threads import default_threads

TIMEOUT_SECONDS = 10
PRIVATE = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}


@contextmanager
def connect(address: str = "local") -> Iterator[None]:
    """Connect to Ray for the length of a `with` block.

    address: The head's HOST:PORT; "auto", for a cluster that runs on this machine; or "local",
        which starts one here that listens on loopback only and reports no usage.
    """
    if ray.is_initialized():
        raise CrossheadError("This process is connected to Ray already. Leave out connect.")
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    is_local = address == "local"
    with private_nodes() if is_local else patch.dict(os.environ, RAY_DATA_USAGE_DISABLED="1"):
        try:
            if is_local:
                ray.init("local", num_cpus=default_threads(), include_dashboard=False, **quiet)
            else:
                check_address(address)
                ray.init(address, **quiet)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            reason = " ".join(str(error).split())[:300]
            raise CrossheadError(f"Ray cannot be reached at {address} ({reason}).") from error
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_nodes() -> Iterator[None]:
    """Nodes that start within this listen on loopback, and send nothing.

    Ray has no public switch for either. It turns "127.0.0.1" into the machine's address, and its
    dashboard process asks the clouds' metadata services where it runs, even with reporting off.
    """
    with (
        patch.dict(os.environ, PRIVATE),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        yield


def check_address(address: str) -> None:
    """Ray would try a wrong one for many minutes."""
    if address == "auto":
        return
    parts = urlsplit(f"//{address}")
    if "://" in address or not parts.hostname or not parts.port:
        raise ValueError("on one of its nodes, give the head's HOST:PORT or auto; or give local")
    socket.create_connection((parts.hostname, parts.port), TIMEOUT_SECONDS).close()
