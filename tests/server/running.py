"""The real command, on a free port of loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub import InferenceClient
from openai import OpenAI
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
HOLDABLE = "import tests.server.holding"  # a line for `patched`, which `Server.held` needs


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def patched(*lines):
    """A program that is the command, once these lines have run."""
    return "-c", "\n".join([*lines, "from crosshead.cli import main", "main()"])


class Server:
    def __init__(self, models, *options, program=("-m", "crosshead")):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        named = [word for model in models for word in ("--model", str(model))]
        command = [sys.executable, *program, "serve", "--port", "0", *named, *options]
        self._steps_left = Path(f"{self._log.name}.steps")
        environment = os.environ | {"STEPS_LEFT_FILE": str(self._steps_left)}
        self.process = subprocess.Popen(
            command, stdout=self._log, stderr=self._log, cwd=ROOT, env=environment
        )

    def __enter__(self):
        wait_until(lambda: "Serving at" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = self.log.split("Serving at ")[1].split()[0]
        self.port = int(self.url.rpartition(":")[2])
        self.http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @contextmanager
    def held(self, after_steps=0):
        """The models stand still within this, so that no request can end before a test is ready."""
        (draft := self._steps_left.with_suffix(".draft")).write_bytes(bytes(after_steps))
        draft.rename(self._steps_left)
        try:
            yield
        finally:
            self._steps_left.unlink()

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def client(self, path, token="unused"):
        return InferenceClient(model=self.url + (path and f"/models/{path}"), token=token)

    def post(self, path, inputs, **parameters):
        return self.http.post(f"/models/{path}", json={"inputs": inputs, "parameters": parameters})

    def begin(self, path, body):
        """Send a request, and leave its reply unread."""
        content = json.dumps(body).encode()
        head = f"POST /models/{path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n"
        head += f"Content-Length: {len(content)}\r\n\r\n"
        return self.connect(head.encode() + content)

    def connect(self, sent=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        connection.sendall(sent)
        return connection

    def openai(self, key="unused"):
        return OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [one for family in families for one in family.samples]
        return sum(
            one.value
            for one in samples
            if one.name == f"crosshead_{name}" and labels.items() <= one.labels.items()
        )
