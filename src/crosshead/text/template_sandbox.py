"""Runs `template_worker.py`, and holds each template to a limit of time and of output."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import CrossheadError

SECONDS = 5
OWN_CHARACTERS = 200_000  # that a template may add to twice its input


class Sandbox:
    """Starts its process on first use, and again after it has killed one."""

    _worker: Any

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
            timer = threading.Timer(SECONDS, worker.kill)
            timer.start()
            try:
                with suppress(OSError):  # it has died
                    worker.stdin.write(json.dumps([source, variables, longest]).encode() + b"\n")
                    worker.stdin.flush()
                    line = worker.stdout.readline()
            finally:
                timer.cancel()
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
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that Ctrl-C is ours to handle
        )
        if not worker.stdout.readline():
            worker.communicate()
            raise CrossheadError("Chat templates need jinja2. Run: pip install jinja2")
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


render = Sandbox().render
