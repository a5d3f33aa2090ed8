"""The server's event loop.

On Windows, asyncio stops listening for good once a client has reset its connection before it was
accepted. Its other loop there does not, but fails past 512 connections.
"""

import asyncio
import socket
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn


async def next_client(
    accept: Callable[[socket.socket], Awaitable[Any]], listener: socket.socket
) -> Any:
    while True:
        try:
            return await accept(listener)
        except OSError:  # a reset comes under many codes
            if listener.fileno() < 0:
                raise
            await asyncio.sleep(0)


def report_unless_reset(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio would log a traceback for each, from a task or a callback of its own."""
    origin = repr(context.get("future") or context.get("handle"))
    is_own = "accept_coro" in origin or "_call_connection_lost" in origin
    if not (is_own and isinstance(context.get("exception"), OSError)):
        loop.default_exception_handler(context)


if sys.platform == "win32":

    class Proactor(asyncio.IocpProactor):
        def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
            return asyncio.ensure_future(next_client(super().accept, listener))

    def serve(server: uvicorn.Server, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: asyncio.ProactorEventLoop(Proactor())) as runner:
            runner.get_loop().set_exception_handler(report_unless_reset)
            runner.run(server.serve([listener]))

else:

    def serve(server: uvicorn.Server, listener: socket.socket) -> None:
        server.run([listener])
