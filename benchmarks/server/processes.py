"""Starts a server on loopback, and stops it."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.request import urlopen


@contextmanager
def serving(*command: str, ready: str = "/health") -> Iterator[tuple[int, int]]:
    """Gives the port, which stands for {port} in the command, and the process's id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    filled = [one.format(port=port) for one in command]
    with subprocess.Popen(filled, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}{ready}"):
                    break
                time.sleep(0.2)
            yield port, process.pid
        finally:
            process.terminate()
