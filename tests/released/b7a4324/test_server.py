"""`crosshead serve`, over loopback."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from typing import Any, NamedTuple

import pytest

from .forms import assert_holds, flags, released
from .models import CONTEXT, HASTY, LONG, MASKED, QUESTION, SEARCHES, TEXT, TEXTS

KEY = "a-key-for-tests"
ASKED = {"question": QUESTION, "context": CONTEXT}
SHORT = {"max_new_tokens": 6}
TWELVE = {"min_new_tokens": 12, "max_new_tokens": 12}
# For each task: a model, the hub's name for the task, an input and its parameters.
ROUTES = {
    "classify": ("classifier", "text-classification", TEXT, {}),
    "tag": ("tagger", "token-classification", TEXT, {}),
    "answer": ("answerer", "question-answering", ASKED, {}),
    "fill": ("filler", "fill-mask", MASKED, {}),
    "translate": ("writer", "translation", TEXT, SHORT | {"tgt_lang": "de"}),
    "summarize": ("writer", "summarization", TEXT, SHORT),
    "generate": ("generator", "text-generation", TEXT, SHORT),
    "embed": ("embedder", "feature-extraction", TEXT, {}),
}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Reply(NamedTuple):
    status: int
    headers: Any
    text: str

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)

    def refusal(self):
        assert isinstance(json.loads(self.text)["error"], str)
        return self.status


class Server:
    def __init__(self, log, key=None, **options):
        self.log, self.key, self.port = log, key, None
        environment = {name: one for name, one in os.environ.items() if name != "CROSSHEAD_API_KEY"}
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "crosshead", "serve", *flags(port=0, **options)],
                stdout=file,
                stderr=file,
                env=environment | ({"CROSSHEAD_API_KEY": key} if key else {}),
            )

    def announced_port(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"http://127\.0\.0\.1:([1-9]\d*)\D", self.log.read_text())
        return found and int(found[1])

    def connection(self):
        self.port = self.port or wait_for(self.announced_port)
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=120))

    def ask(self, method, path, content=None, key=...):
        key = self.key if key is ... else key
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        with self.connection() as connection:
            connection.request(method, path, content, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())

    def post(self, path, inputs, parameters=None, **beside):
        body = {"inputs": inputs, "parameters": parameters, **beside}
        return self.ask("POST", path if path == "/" else f"/models/{path}", json.dumps(body))

    def post_in_turn(self, *arguments):
        """The request before may not quite have left a queue of one."""
        return wait_for(lambda: (reply := self.post(*arguments)).status != 429 and reply)

    def close(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def servers(tiny, tmp_path_factory):
    """Both start at once, to save time."""
    logs, models = tmp_path_factory.mktemp("logs"), [one.folder for one in tiny.values()]
    limits = {"max_queue": 1, "max_body_bytes": 500, "max_inputs": 2}
    limits |= {"max_new_tokens": 8, "max_beams": 2}
    options = {"host": "127.0.0.1", "device": "cpu", "access_log": True, **limits}
    aliased = f"mine={tiny['generator'].folder}"
    with (
        closing(Server(logs / "open", model=models, precision="float32", threads=1)) as first,
        closing(Server(logs / "guarded", KEY, model=aliased, **options)) as second,
    ):
        yield first, second


@pytest.fixture
def server(servers):
    return servers[0]


@pytest.fixture
def guarded(servers):
    return servers[1]


def ranked(result):
    return [{"label": label, "score": score} for label, score in result.scores.items()]


def spelled(options):
    return {"num_beams" if name == "beams" else name: one for name, one in options.items()}


@pytest.mark.parametrize("task", ROUTES)
def test_the_routes_of_a_task(server, task):
    alias, hub_name, inputs, parameters = ROUTES[task]
    listed = {one["alias"]: one for one in server.ask("GET", "/models").json()}
    assert_holds(
        listed[alias], {"precision": "float32", "tasks": {task: f"/models/{alias}/{task}"}}
    )
    assert "post" in server.ask("GET", "/openapi.json").json()["paths"][f"/models/{alias}/{task}"]

    expected = server.post(f"{alias}/{task}", inputs, parameters).json()
    hub_options = {"use_cache": False, "wait_for_model": False}
    reply = server.post(f"{alias}/{hub_name}", inputs, parameters, options=hub_options)
    assert_holds(reply.json(), expected)
    if task != "summarize":  # which is not its model's first task
        assert_holds(server.post(alias, inputs, parameters).json(), expected)
    page = server.post(f"{alias}/{task}/view", inputs, parameters)
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")


def test_the_other_routes(server, loaded):
    reply = server.ask("POST", "/", json.dumps({"inputs": TEXT}))
    assert_holds(reply.json(), [ranked(loaded("classifier")(TEXT))])
    assert_holds(server.ask("GET", "/health").json(), {"status": "ok"})
    assert server.ask("HEAD", "/health").status == 200
    for path in ("/", "/docs"):
        page = server.ask("GET", path)
        assert (page.status, page.headers.get_content_type()) == (200, "text/html")

    metrics = server.ask("GET", "/metrics").text
    names = "requests_total request_seconds_count queue batch_size_count tokens_total"
    assert {f"crosshead_{name}" for name in names.split()} <= set(re.findall(r"(?m)^\w+", metrics))
    counts = re.findall(r"(?m)^crosshead_requests_total.*", metrics)
    labels = ('model="classifier"', 'task="classify"', 'status="200"')
    assert any(all(label in line for label in labels) for line in counts)


def test_classify(server, loaded):
    def check(name, parameters, expected):
        assert_holds(server.post(name, TEXT, parameters).json(), [expected])

    classify, pair = loaded("classifier"), {"text": QUESTION, "text_pair": CONTEXT}
    expected = [ranked(one) for one in classify([TEXT, (QUESTION, CONTEXT)])]
    assert_holds(server.post("classifier", [TEXT, pair]).json(), expected)
    assert_holds(server.post("classifier", pair).json(), expected[1:])
    check("classifier", {"top_k": 1, "function_to_apply": "softmax"}, expected[0][:1])
    check("classifier", {"top_k": None, "function_to_apply": None}, expected[0])
    for parameters in ({"function_to_apply": "sigmoid"}, {"multi_label": True}):
        check("classifier", parameters, ranked(classify(TEXT, multi_label=True)))
    check("several", {}, ranked(loaded("several")(TEXT)))
    check("scorer", {"function_to_apply": "none"}, [{"score": loaded("scorer")(TEXT).value}])
    check("scorer", {"function_to_apply": "sigmoid"}, [{"score": loaded("scorer")(TEXT).score}])


@pytest.mark.parametrize("route", ["classify", "zero-shot", "zero-shot-classification"])
def test_zero_shot(server, loaded, route):
    classify, path = loaded("entailment"), f"entailment/{route}"
    reply = server.post(path, TEXTS, {"candidate_labels": "cat,dog"})
    assert_holds(reply.json(), [ranked(one) for one in classify(TEXTS, labels="cat,dog")])
    given = {"candidate_labels": ["cat", "dog"], "hypothesis_template": "a {}", "multi_label": True}
    expected = classify(TEXT, labels="cat,dog", template="a {}", multi_label=True)
    assert_holds(server.post(path, TEXT, given).json(), ranked(expected))


def test_tag(server, loaded):
    expected = [
        one | {"entity_group": one.pop("label"), "word": one.pop("text")}
        for one in released(loaded("tagger")(CONTEXT).entities)
    ]
    for strategy in ("first", "simple"):
        reply = server.post("tagger", CONTEXT, {"aggregation_strategy": strategy})
        assert_holds(reply.json(), expected)
    ignored = expected[0]["entity_group"]
    reply = server.post("tagger", [CONTEXT], {"ignore_labels": [ignored]})
    assert_holds(reply.json(), [[one for one in expected if one["entity_group"] != ignored]])


def test_answer(server, loaded):
    spans = released(loaded("decliner")(QUESTION, CONTEXT, max_answer_tokens=1).candidates)
    given = {"max_answer_len": 1, "handle_impossible_answer": False, "align_to_words": True}
    assert_holds(server.post("decliner", [ASKED], given).json(), spans[:1])
    declined = {"answer": "", "start": 0, "end": 0}
    assert_holds(server.post("decliner", ASKED).json(), declined)
    assert_holds(
        server.post("decliner", ASKED, {"handle_impossible_answer": True}).json(), declined
    )
    spans = released(loaded("answerer")(QUESTION, CONTEXT, max_answer_tokens=1).candidates)
    assert_holds(server.post("answerer", ASKED, given | {"top_k": 3}).json(), spans)


def test_fill(server, loaded):
    expected = [
        {
            "sequence": MASKED.replace("[MASK]", one.token.removeprefix("##")),
            **{"score": one.score, "token": one.id, "token_str": one.token},
        }
        for one in loaded("filler")(MASKED).masks[0]
    ]
    assert_holds(server.post("filler", MASKED).json(), expected)
    assert_holds(server.post("filler", [MASKED], {"top_k": 2}).json(), [expected[:2]])
    assert_holds(server.post("filler", "[MASK] [MASK]", {"top_k": 3}).json(), [[{}] * 3] * 2)


@pytest.mark.parametrize("options", [*SEARCHES, HASTY], ids=str)
def test_the_search(server, loaded, options):
    expected = [{"generated_text": loaded("generator")(TEXT, **options).text}]
    assert_holds(server.post("generator", TEXT, spelled(options)).json(), expected)
    for task, field in (("translate", "translation_text"), ("summarize", "summary_text")):
        expected = [{field: loaded("writer", task)(TEXT, prefix="summarize: ", **options).text}]
        for given in (spelled(options), {"generate_parameters": spelled(options)}):
            reply = server.post(f"writer/{task}", TEXT, given | {"prefix": "summarize: "})
            assert_holds(reply.json(), expected)


def test_languages_and_prefixes(server, loaded):
    given = TWELVE | {"truncation": "do_not_truncate"}
    results = loaded("writer", "translate")(TEXTS, source="fr", target="de", **TWELVE)
    reply = server.post("writer/translate", TEXTS, given | {"src_lang": "fr", "tgt_lang": "de"})
    assert_holds(reply.json(), [{"translation_text": one.text} for one in results])
    results = loaded("writer", "summarize")(TEXTS, prefix="about: ", **TWELVE)
    reply = server.post("writer/summarize", TEXTS, given | {"prefix": "about: "})
    assert_holds(reply.json(), [{"summary_text": one.text} for one in results])


def test_generate(server, loaded):
    def check(parameters, opening="", **options):
        expected = opening + loaded("generator")(TEXT, **TWELVE, **options).text
        reply = server.post("generator", [TEXT], TWELVE | parameters)
        assert_holds(reply.json(), [{"generated_text": expected}])

    drawn = {"temperature": 2.0, "seed": 1}
    for more in ({}, {"top_k": 2}, {"top_p": 0.2}, {"stop": list("aeiou")}):
        check(drawn | more, **drawn, **more)
    check({"do_sample": True, "seed": 1}, temperature=1, seed=1)
    check({"do_sample": False, **drawn}, temperature=0)
    check({"return_full_text": True}, TEXT)
    check({"best_of": 1, "decoder_input_details": False, "watermark": False, "details": False})


def test_details_and_streams(server, loaded):
    given = TWELVE | {"temperature": 2.0, "seed": 1}
    text = loaded("generator")(TEXT, **given).text
    details = {"finish_reason": "length", "generated_tokens": 12, "seed": 1}
    (reply,) = server.post("generator", TEXT, given | {"details": True}).json()
    assert_holds(reply, {"generated_text": text, "details": details | {"prefill": []}})
    tokens = reply["details"]["tokens"]
    assert "".join(token["text"] for token in tokens) == text
    assert all(one["id"] > 0 and one["logprob"] < 0 and not one["special"] for one in tokens)

    stream = server.post("generator", TEXT, given, stream=True)
    assert stream.headers.get_content_type() == "text/event-stream"
    events = [json.loads(one) for one in re.findall(r"(?m)^data:(.*)", stream.text)]
    assert_holds(events, [{"index": at, "token": one} for at, one in enumerate(tokens, 1)])
    assert_holds(events[0], {"generated_text": None, "details": None})
    last = {"generated_text": text, "details": details | {"input_length": len(TEXT)}}
    assert_holds(events[-1], last | {"truncated": False})
    assert isinstance(events[-1]["warnings"], list)


def test_embed(server, loaded):
    embed = loaded("embedder", "embed")
    assert_holds(server.post("embedder", TEXT, {}).json(), embed(TEXT).vector)
    beside = {"truncate": False, "truncation_direction": "right", "encoding_format": "float"}
    reply = server.post("embedder", TEXTS, normalize=True, **beside)
    assert_holds(reply.json(), [one.vector for one in embed(TEXTS, normalize=True)])
    assert "Crosshead-Truncated" not in reply.headers
    assert_holds(server.post("filler/embed", TEXT).json(), loaded("filler", "embed")(TEXT).vector)

    reply = server.post("embedder", f"☃ {LONG}", truncate=True, truncation_direction="Right")
    assert (reply.status, reply.headers["Crosshead-Truncated"]) == (200, "true")
    assert any("☃" in warning for warning in json.loads(reply.headers["Crosshead-Warnings"]))
    assert server.post("embedder", LONG, truncate=False).refusal() == 413


def test_refusals(server):
    assert server.post("no-such-model", TEXT).refusal() == 404
    assert server.ask("GET", "/models/classifier/classify").refusal() == 405
    assert server.ask("POST", "/", "{").refusal() == 422
    assert server.post("classifier", 3).refusal() == 422
    assert server.post("classifier", TEXT, {"top_k": -1}).refusal() == 422
    reply = server.post("classifier", TEXT, {"no_such_parameter": 1})
    assert (reply.refusal(), "no_such_parameter" in reply.text) == (422, True)


def test_the_key(guarded):
    for key in (None, "another-key"):
        for method, path in (("POST", "/models/mine"), ("GET", "/models"), ("GET", "/metrics")):
            reply = guarded.ask(method, path, key=key)
            assert (reply.refusal(), reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    for path in ("/health", "/", "/docs", "/openapi.json"):
        assert guarded.ask("GET", path, key=None).status == 200
    assert [one["alias"] for one in guarded.ask("GET", "/models").json()] == ["mine"]


def test_the_limits(guarded):
    post = guarded.post_in_turn
    assert len(post("mine", TEXTS[:2], {"max_new_tokens": 8, "num_beams": 2}).json()) == 2
    assert post("mine", TEXTS).refusal() == 413
    assert post("mine", "a" * 500).refusal() == 413
    assert post("mine", TEXT, {"max_new_tokens": 9}).refusal() == 422
    assert post("mine", TEXT, {"num_beams": 3}).refusal() == 422

    def reply_behind_an_unfinished_request():
        with guarded.connection() as connection:
            headers = {"Authorization": f"Bearer {KEY}", "Content-Length": "100"}
            connection.request("POST", "/models/mine", "{", headers)
            guarded.ask("GET", "/health")  # by when the server has seen it
            reply = guarded.post("mine", TEXT, SHORT)
        return reply.status != 200 and reply

    reply = wait_for(reply_behind_an_unfinished_request)
    assert reply.refusal() == 429
    assert int(reply.headers["Retry-After"]) > 0


def test_the_access_log_and_stopping(guarded):
    """This comes last, since it ends the server."""
    guarded.ask("GET", "/health")
    before = guarded.log.read_text()
    guarded.post_in_turn("mine", TEXT, SHORT).json()
    guarded.process.terminate()
    assert guarded.process.wait(120) == 0
    log = guarded.log.read_text()
    assert all(word in log.removeprefix(before) for word in ("mine", "generate", "200"))
    assert TEXT not in log
    assert KEY not in log
