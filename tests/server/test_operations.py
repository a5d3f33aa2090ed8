"""Queues, keys, logs and shutdown."""

import math
import select
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import httpx2
import pytest

from crosshead import CrossheadError
from crosshead.runtime.settings import Runtime
from crosshead.server.batchers import batcher_for
from crosshead.server.jobs import Finished, Job
from crosshead.server.limits import Limits
from crosshead.server.metrics import Metrics
from crosshead.server.models import load_served, parse_aliases
from crosshead.server.run import bind
from crosshead.server.scheduler import Scheduler
from crosshead.server.streaming import StreamingJob

from .. import published
from .running import HOLDABLE, Server, patched, wait_until

PARAGRAPH = " ".join(published.SENTENCES) + " "
LONG = {
    "sentiment": (PARAGRAPH * 1000, {}, "classify"),
    "t5": (PARAGRAPH * 200, {"tgt_lang": "de"}, "translate"),
}


@pytest.mark.parametrize("alias", LONG)
def test_a_long_document_holds_nobody_up_and_stops_when_its_client_leaves(server, alias):
    document, parameters, task = LONG[alias]
    labels = {"model": alias, "task": task}
    before, left = (
        server.metric("tokens_total", **labels),
        server.metric("requests_total", status="499"),
    )
    with server.begin(alias, {"inputs": document, "parameters": parameters}) as connection:
        wait_until(lambda: server.metric("tokens_total", **labels) > before)
        assert server.post(alias, "Good morning.", **parameters).status_code == 200
        assert not select.select([connection], [], [], 0)[0]
    wait_until(lambda: server.metric("requests_total", status="499") == left + 1)
    # A short request after that has the batch to itself, so nothing of the document is left.
    server.post(alias, "Good morning.", **parameters)
    before = server.metric("tokens_total", **labels)
    assert server.post(alias, "Good morning.", **parameters).status_code == 200
    assert server.metric("tokens_total", **labels) - before < 50
    assert server.metric("queue") == 0


def test_a_stream_stops_when_its_client_leaves(server):
    before = server.metric("tokens_total", model="gpt2")
    body = {
        "inputs": "Hi",
        "stream": True,
        "parameters": {"min_new_tokens": 1000, "max_new_tokens": 1000},
    }
    with server.held(after_steps=5):
        with server.begin("gpt2", body) as connection:
            assert b"200 OK" in connection.recv(100)
        wait_until(lambda: server.metric("queue") == 0)
    server.post("gpt2", "Hi", max_new_tokens=20, min_new_tokens=20)
    middle = server.metric("tokens_total", model="gpt2")
    server.post("gpt2", "Hi", max_new_tokens=20, min_new_tokens=20)
    assert 0 < server.metric("tokens_total", model="gpt2") - middle <= 21
    assert middle - before < 1000


def run(task, texts):
    """Each text as a request of its own, all there before the first batch."""
    batcher, told, sizes = batcher_for(task), {}, []
    for text in texts:
        job = Job(task, [text], {}, Limits(), lambda event, text=text: told.update({text: event}))
        job.advance()
        batcher.jobs.append(job)
    while batcher.jobs:
        sizes.append(batcher.step()[0])
        for job in batcher.release():
            job.advance()
    return told, sizes


def test_requests_share_a_batch_and_one_that_fails_spares_the_others(tiny_classifier):
    task = load_served("tiny", str(tiny_classifier), Runtime()).tasks["classify"]

    def poison(module, arguments):
        if task.tokenizer.token_id("!") in arguments[0]:
            raise RuntimeError

    task.model.register_forward_pre_hook(poison)
    told, sizes = run(task, ["a", "b!", "c", "\ud800"])
    assert sizes == [3]
    assert [told["a"], told["c"]] == [Finished([task("a")]), Finished([task("c")])]
    assert type(told["b!"]) is RuntimeError
    assert told["\ud800"].message.startswith("inputs[0]: Character 1")


def test_preparing_a_long_text_holds_nobody_up_and_ends_if_its_client_leaves(folders, monkeypatch):
    served = load_served("tiny", str(folders["rewrites"]), Runtime())
    task, scheduler, told = served.tasks["translate"], Scheduler([served], Metrics()), SimpleQueue()
    begun, go_on, prepared, split = threading.Event(), threading.Event(), [], task.tokenize

    def held_up(text, notes):
        if "Long" in text:
            begun.set()
            prepared.append(go_on.wait(60))
        return split(text, notes)

    monkeypatch.setattr(task, "tokenize", held_up)
    options = {"prefix": "", "max_new_tokens": 2}
    long, short = (
        Job(task, [text], options, Limits(), told.put) for text in ("Long.\n" * 2000, "Hi.")
    )
    scheduler.start()
    scheduler.submit(long)
    assert begun.wait(60)
    scheduler.submit(short)
    assert told.get(timeout=60) == Finished([task("Hi.", **options)])
    long.done = True
    go_on.set()
    scheduler.stop()
    assert prepared == [True]


def test_a_checkpoints_own_settings_and_a_texts_sentences_are_limited(translate):
    told, limits = [], Limits(body_bytes=3 * 32, new_tokens=5, beams=2)
    fitting, many = (
        Job(translate, [" ".join(["Yes."] * count)], {"target": "de"}, limits, told.append)
        for count in (3, 4)
    )
    fitting.advance()
    assert {(unit.options.beams, unit.options.max_new_tokens) for _, unit in fitting.waiting} == {
        (2, 5)
    }
    many.advance()
    assert [(one.status, one.message) for one in told] == [
        (413, "inputs: the limit is 3 sentences and lines. Divide them.")
    ]


def test_a_search_whose_last_client_left_is_let_go(translate):
    batcher, job = (
        batcher_for(translate),
        Job(translate, ["Good morning."], {"target": "de"}, Limits(), print),
    )
    job.advance()
    batcher.jobs.append(job)
    batcher.step()
    assert batcher._lane is not None
    job.done = True
    assert (batcher.release(), batcher._lane) == ([], None)


@pytest.mark.parametrize("fault", ["raises", "is not finite"])
def test_a_fault_in_a_step_fails_only_the_request_that_caused_it(tiny_chat, fault):
    """The others sample with no seed, or follow a schema, and have streamed tokens already."""
    task = load_served("tiny", str(tiny_chat), Runtime(precision="float32")).tasks["generate"]
    long = {"min_new_tokens": 12, "max_new_tokens": 12}
    options = [long | {"temperature": 2.0, "seed": 1}, long | {"temperature": 2.0}, long]
    options += [{"schema": {"const": "a long text"}}, long | {"beams": 2}]
    expected = [task("Hi", **one) for one in options]

    def poison(module, arguments, output):
        if (bad := arguments[0] == task.tokenizer.token_id("<mask>")).any():
            if fault == "raises":
                raise RuntimeError
            output[bad] = math.nan

    task.model.body.embeddings.register_forward_hook(poison)
    batcher, told = batcher_for(task), [[] for _ in range(len(options) + 1)]
    for own, text, events in zip([*options, {}], [*["Hi"] * 5, "<mask>"], told, strict=True):
        job = StreamingJob(task, [text], own, Limits(), events.append)
        job.advance()
        batcher.jobs.append(job)
        batcher.step()
    while batcher.jobs:
        batcher.step()
        for job in batcher.release():
            job.advance()
    assert isinstance(told[-1][-1], Exception)
    for at, (*tokens, finished) in enumerate(told[:-1]):
        (result,) = finished.results
        assert result.text.startswith("".join(one.text for one in tokens))
        assert len(tokens) == [11, 11, 11, 13, 0][at]
        if at != 1:
            assert (result.text, result.score) == (
                expected[at].text,
                pytest.approx(expected[at].score),
            )


def test_a_models_tasks_share_its_weights(folders):
    rewrites, fills = (
        load_served("x", str(folders[one]), Runtime()).tasks for one in ("rewrites", "fills")
    )
    assert rewrites["translate"].model is rewrites["summarize"].model is rewrites["generate"].model
    assert fills["fill"].model.body is fills["embed"].model


def test_aliases():
    given = ["org/name@main", "mine=org/name", "runs/rate=1/my model/"]
    assert parse_aliases(given) == {
        "name": "org/name@main",
        "mine": "org/name",
        "my-model": given[2],
    }
    for wrong in (["a/x", "b/x"], ["=x"], ["{a}=x"], ["."]):
        with pytest.raises(CrossheadError, match="needs an alias"):
            parse_aliases(wrong)


def test_logs_hold_no_text_and_no_token(server):
    earlier = len(server.log)  # other tests' requests
    server.client("sentiment", token="hf_secret").text_classification("confidential")
    server.http.post("/confidential?confidential", json={"confidential": 1})
    server.http.post("/?confidential", json={"inputs": "a", "confidential": 1})
    wait_until(lambda: "sentiment classify: 422" in server.log[earlier:])
    assert "sentiment classify: 200" in server.log[earlier:]
    assert not any(
        word in server.log + server.http.get("/metrics").text for word in ("confidential", "secret")
    )
    assert server.url.startswith("http://127.0.0.1:")


def test_a_key_a_full_queue_and_a_shutdown_that_finishes_its_work():
    options = ("--api-key", "open sesame", "--max-queue", "2", "--max-body-bytes", "50000")
    with Server([f"m={published.SENTIMENT}"], *options, program=patched(HOLDABLE)) as server:
        assert server.http.get("/health").json() == {"status": "ok"}
        assert server.http.head("/health").status_code == 200
        assert [server.http.get(path).status_code for path in ("/models", "/metrics")] == [401, 401]
        for key in ("", "Bearer wrong", "Basic open sesame"):
            assert (
                server.http.post(
                    "/", json={"inputs": "a"}, headers={"Authorization": key or "Bearer"}
                ).status_code
                == 401
            )
        assert (
            server.client("m", token="open sesame").text_classification("Fine.")[0].label
            == "POSITIVE"
        )
        server.http.headers["Authorization"] = "Bearer open sesame"
        assert server.http.get("/models").json()[0]["tasks"] == {"classify": "/models/m/classify"}
        assert server.http.post("/", content=iter([b" " * 30_000] * 2)).status_code == 413

        with ThreadPoolExecutor(2) as pool:
            with server.held():
                accepted = [pool.submit(server.post, "m", PARAGRAPH * 5) for _ in range(2)]
                wait_until(lambda: server.metric("queue") == 2)
                refused = server.post("m", "Fine.")
                assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
                server.process.send_signal(signal.SIGTERM)
                wait_until(lambda: not server.is_listening())
            assert [one.result().status_code for one in accepted] == [200, 200]
        assert server.process.wait(60) == 0
        with pytest.raises(httpx2.TransportError):
            server.http.get("/health")
        assert "sesame" not in server.log


def test_a_port_in_use_is_named_before_any_model_loads(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, errors = command("serve", "--model", "./none", "--port", taken.getsockname()[1])
    assert status == 1
    assert "another --port" in errors


def test_where_a_port_can_be_claimed_alone_it_is(monkeypatch):
    """Another option stands in for the one that only Windows has."""
    monkeypatch.setattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_KEEPALIVE, raising=False)
    with bind("127.0.0.1", 0) as listener:
        options = socket.SO_KEEPALIVE, socket.SO_REUSEADDR
        assert [listener.getsockopt(socket.SOL_SOCKET, one) for one in options] == [1, 0]


def test_only_the_named_origin_may_call(server):
    def allowed(origin):
        asked = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        asked["Access-Control-Request-Headers"] = "authorization,x-stainless-os"
        replies = (
            server.http.options("/v1/embeddings", headers=asked),
            server.http.post("/", content="{", headers={"Origin": origin}),
        )
        return [one.headers.get("Access-Control-Allow-Origin") for one in replies]

    assert allowed("http://app.test") == ["http://app.test"] * 2
    assert allowed("http://other.test") == [None] * 2


@pytest.mark.parametrize("flag", [("--cors", "app.test"), ("--path-prefix", "/a b")])
def test_a_wrong_setting_is_named(command, flag):
    status, _, errors = command("serve", "--model", "./none", *flag)
    assert (status, flag[0] in errors) == (1, True)
