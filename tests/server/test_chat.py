"""A chat model's routes give the library's results, and the page can try each of them."""

import pytest
from playwright.sync_api import expect

import crosshead

from .running import Server


@pytest.fixture(scope="module")
def served(tiny_chat):
    with Server([f"tiny={tiny_chat}"]) as server:
        yield server


def test_the_routes_give_the_librarys_results(served, tiny_chat):
    messages, fields = [{"role": "user", "content": "Hi."}], ["mood:happy|sad"]
    reply = crosshead.load(tiny_chat, "chat")(messages, max_new_tokens=6)
    assert served.post("tiny/chat", messages, max_new_tokens=6).json()["text"] == reply.text
    found = crosshead.load(tiny_chat, "extract")("Fine.", fields=fields)
    assert served.post("tiny/extract", "Fine.", fields=fields).json()["fields"] == found.fields
    scores = crosshead.load(tiny_chat, "classify")("Fine.", labels=["good", "bad"]).scores
    labels = served.client("tiny/classify").zero_shot_classification("Fine.", ["good", "bad"])
    assert {one.label: one.score for one in labels} == pytest.approx(scores)
    assert "Warning" not in served.log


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
def test_bad_requests_are_the_clients_fault(served, task, inputs, parameters):
    assert served.post(f"tiny/{task}", inputs, **parameters).status_code in (400, 422)


def test_every_choice_on_the_page_works(served, context):
    page = context.new_page()
    page.goto(served.url)
    expect(page.locator("#route option")).to_have_count(4)
    for route in page.locator("#route option").all_inner_texts():
        page.select_option("#route", label=route)
        with page.expect_response(lambda response: "/models/tiny" in response.url) as reply:
            page.click("#run")
        assert reply.value.ok, route
