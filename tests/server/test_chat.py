"""A chat model's routes give the library's results."""

import json

import pytest

import crosshead


def test_the_routes_give_the_librarys_results(server, folders):
    tiny_chat = folders["chats"]
    messages, fields = [{"role": "user", "content": "Hi."}], ["mood:happy|sad"]
    reply = crosshead.load(tiny_chat, "chat")(messages, max_new_tokens=6)
    assert server.post("chats/chat", messages, max_new_tokens=6).json()["text"] == reply.text
    found = crosshead.load(tiny_chat, "extract")("Fine.", fields=fields)
    assert server.post("chats/extract", "Fine.", fields=fields).json()["fields"] == found.fields
    scores = crosshead.load(tiny_chat, "classify")("Fine.", labels=["good", "bad"]).scores
    labels = server.client("chats/classify").zero_shot_classification("Fine.", ["good", "bad"])
    assert {one.label: one.score for one in labels} == pytest.approx(scores)
    assert "Warning" not in server.log


@pytest.mark.parametrize(
    ("task", "inputs", "parameters"),
    [
        ("chat", [{"role": "robot", "content": "Hi."}], {}),
        ("chat", "long " * 300, {}),
        ("extract", "Fine.", {"schema": {"properties": {"a": {"type": "word"}}}}),
        ("extract", "Fine.", {}),
    ],
    ids=["role", "length", "schema", "fields"],
)
def test_bad_requests_are_the_clients_fault(server, task, inputs, parameters):
    assert server.post(f"chats/{task}", inputs, **parameters).status_code in (400, 422)


def test_a_reply_streams(server, folders):
    reply = crosshead.load(folders["chats"])("Hi.", max_new_tokens=9)
    body = {"inputs": "Hi.", "stream": True, "parameters": {"max_new_tokens": 9}}
    lines = server.http.post("/models/chats", json=body).text.split("\n\n")[:-1]
    events = [json.loads(line.removeprefix("data:")) for line in lines]
    assert "".join(one["token"]["text"] for one in events) == reply.text
    assert vars(reply).items() <= events[-1].items()


def test_the_view_of_a_long_conversation_is_of_its_last_turns(server):
    turns = [{"role": role, "content": "a" * 90} for role in ("user", "assistant") * 40]
    body = {"inputs": [*turns, {"role": "user", "content": "Hi."}], "output": "b" * 300}
    page = server.http.post("/models/chats/chat/view", json=body | {"output": "Ho."})
    assert "Earlier turns are left out" in page.text
    page = server.http.post("/models/chats/chat/view", json=body | {"inputs": "Hi."})
    assert "Only its first 256 tokens" in page.text
