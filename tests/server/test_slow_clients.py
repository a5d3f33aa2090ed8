"""Clients that stall, in their headers, their bodies or their reading, keep nobody out."""

import json
import signal
from contextlib import ExitStack, suppress

import pytest

from .running import Server, patched, wait_until

BODY = 100_000
LARGE_REPLY = {"inputs": "[MASK] " + "é" * 35_000, "parameters": {"top_k": 100}}
# Only the limit under test is short, so a wait that ends shows that it worked.
SETTINGS = (
    "from crosshead.server import limits",
    "limits.HEAD_SECONDS, limits.SLOW_SECONDS, limits.BODY_SECONDS = 1, 0.2, 9999",
    "from crosshead.server import connections; connections.MOST_CONNECTIONS = 200",
)


@pytest.fixture(scope="module")
def small(folders):
    options = "--max-queue", "2", "--max-body-bytes", str(BODY * 9)
    with Server([folders["fills"]], *options, program=patched(*SETTINGS)) as server:
        yield server


def stalled(server, size=1):
    head = f"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: {size + 1}\r\n\r\n"
    return server.connect(head.encode() + b" " * size)


def until_closed(connection):
    received = b""
    with connection, suppress(ConnectionResetError):
        while chunk := connection.recv(2**20):
            received += chunk
    return received


def answers(server, size=0):
    body = json.dumps({"inputs": "A [MASK]."}) + " " * size
    return server.http.post("/", content=body).status_code == 200


@pytest.mark.parametrize(("count", "size"), [(128, 1), (128, BODY), (300, 1)])
def test_stalled_bodies(small, count, size):
    with ExitStack() as stack:
        first, *_ = (stack.enter_context(stalled(small, size)) for _ in range(count))
        if size > 1:
            assert b"429" in first.recv(100)
        if count > 200:
            assert until_closed(first) == b""
        assert answers(small, BODY)


def test_headers_that_never_come_or_never_end(small):
    assert until_closed(small.connect()) == b""
    assert until_closed(small.connect(b"GET /health HTTP/1.1\r\nHost")) == b""
    again = small.connect(b"GET /health HTTP/1.1\r\n\r\n")
    assert b"200 OK" in again.recv(1000)
    again.sendall(b"GET /hea")
    until_closed(again)
    endless = small.connect(b"GET / HTTP/1.1\r\nA: " + b"a" * 70_000)
    assert b"past the limit" in until_closed(endless)


def test_an_unread_reply_keeps_its_place_only_until_that_is_wanted(small):
    with small.begin("fills", LARGE_REPLY) as first, small.begin("fills", LARGE_REPLY) as second:
        assert all(b"200 OK" in one.recv(100) for one in (first, second))
        assert small.metric("queue") == 2
        wait_until(lambda: answers(small))
    wait_until(lambda: small.metric("queue") == 0)


def test_none_of_them_delays_the_end(small):
    """This comes last, since it ends the server."""
    with stalled(small), small.begin("fills", LARGE_REPLY) as unread:
        assert b"200 OK" in unread.recv(100)
        small.process.send_signal(signal.SIGTERM)
        assert small.process.wait(120) == 0
    assert "Traceback" not in small.log
