"""Runs `template_worker.py`, and holds each template to limits of time, memory and output."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ..errors import CrossheadError

SECONDS, MAX_BYTES = 5, 2**30
LOOK_SECONDS = 0.01  # between looks at the worker's memory
OWN_CHARACTERS = 200_000  # that a template may add to twice its input


class Sandbox:
    """Starts its process on first use, and again after it has killed one."""

    _worker: Any
    _renderer: Any  # the worker's child, where python.exe only launches Python, as in a venv

    def __init__(self) -> None:
        self._forget()
        atexit.register(self._stop)
        if hasattr(os, "register_at_fork"):  # a child must not share the parent's pipes
            os.register_at_fork(after_in_child=self._forget)

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        """The template's output. Raises if it fails, refuses, or passes a limit."""
        longest = OWN_CHARACTERS + 2 * len(json.dumps(variables))
        line = b""
        with self._lock:
            worker = self._worker = self._worker or self._start()
            done = threading.Event()
            threading.Thread(target=watch, args=(self._renderer, done)).start()
            try:
                with suppress(OSError):  # it has died
                    worker.stdin.write(json.dumps([source, variables, longest]).encode() + b"\n")
                    worker.stdin.flush()
                    line = worker.stdout.readline()
            finally:
                done.set()
                if not line.endswith(b"\n"):  # after Ctrl-C too, or its reply would go to the next
                    self._stop()
        stopped = {"error": f"was stopped, at its limit of {SECONDS} seconds or of memory"}
        reply = json.loads(line) if line.endswith(b"\n") else stopped
        if "error" in reply:
            raise CrossheadError(f"The model's chat template {reply['error']}.")
        return reply["text"]

    def _start(self) -> Any:
        worker: Any = subprocess.Popen(
            [
                sys.executable,
                "-P",
                Path(__file__).with_name("template_worker.py"),
                str(SECONDS + 1),
                str(MAX_BYTES),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # So that Ctrl-C is ours to handle. Each system ignores the other's way.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        if not (number := worker.stdout.readline()):
            worker.communicate()
            raise CrossheadError("Chat templates need jinja2. Run: pip install jinja2")
        self._renderer = psutil.Process(int(number))
        return worker

    def _stop(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.kill()
            with suppress(OSError):
                worker.communicate()

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._worker = None


def watch(renderer: Any, done: threading.Event) -> None:
    """Kill it at a limit. Neither Windows nor macOS has a working RLIMIT_AS."""
    deadline = time.monotonic() + SECONDS
    with suppress(psutil.Error):
        while not done.wait(LOOK_SECONDS):
            if time.monotonic() > deadline or renderer.memory_info().rss > MAX_BYTES:
                renderer.kill()


render = Sandbox().render
