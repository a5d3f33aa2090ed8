"""Calls of tools in each kind of template, with a model whose choices the test makes."""

import pytest
import torch

import crosshead
from crosshead.decoding import Search
from crosshead.tasks.tool_chat import ToolChat, format_of
from crosshead.text.messages import RichMessages

from .. import tiny
from .tools import FORMATS, TOOLS, template

END = 2


@pytest.fixture(scope="module", params=FORMATS)
def chat(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    source = template(*FORMATS[request.param])
    tiny.write_chat_model(folder, template=source, max_position_embeddings=1024)
    loaded = crosshead.load(folder)
    loaded.layout = (*FORMATS[request.param], "arguments")[:4]
    return loaded


def reply(chat, wish, required=False, **options):
    """What comes of a model that wants to write `wish`, and the text that would be streamed."""
    writer = ToolChat(chat, TOOLS, ["look", "wait"], required, several=True)
    plan, wanted = writer.planner({"max_new_tokens": 200, **options})("Hi."), []
    wanted += chat.tokenizer.split(wish).ids

    def step(parents, tokens, admitted, drafts):
        logits = -torch.arange(float(chat.checkpoint.config.vocab_size))[None] / 1000
        logits[0, END], logits[0, wanted.pop(0) if wanted else END] = 1, 2
        return logits

    search, streamed = Search(step), ""
    (request,) = next(plan)
    search.admit(request)
    while not (done := search.step()):
        so_far = writer.settled_text(request, search.certain(request).tokens, ())
        assert so_far.startswith(streamed)
        streamed = so_far
    with pytest.raises(StopIteration) as end:
        plan.send([done[0][1]])
    assert end.value.value.text.startswith(streamed)
    return end.value.value


def written(chat, *calls):
    opening, between, closing, key = chat.layout
    objects = (f'{{"name": "{name}", "{key}": {arguments}}}' for name, arguments in calls)
    return opening + (between or "").join(objects) + closing


def test_the_format_is_learned_from_the_template(chat, tiny_chat):
    found = format_of(chat)
    assert (found.opening, found.between, found.closing, found.key) == chat.layout
    assert format_of(crosshead.load(tiny_chat)) is None


def test_text_stays_text_and_calls_are_read(chat):
    plain = reply(chat, 'No <call needed: {"name": 1} ')
    assert (plain.text, plain.tool_calls) == ('No <call needed: {"name": 1} ', [])
    assert reply(chat, '{"name": "Ada"}').text == '{"name": "Ada"}'
    calls = [("look", '{"sky": "wet"}'), ("wait", "{}")][: 2 if chat.layout[1] else 1]
    before = "Let me see." if chat.layout[0] else ""
    called = reply(chat, before + written(chat, *calls))
    assert called.text == before
    assert called.tool_calls == [("look", {"sky": "wet"}), ("wait", {})][: len(calls)]


def test_a_call_once_begun_follows_its_schema(chat):
    (call,) = reply(
        chat, written(chat, ("lock" if chat.layout[0] else "look", '{"sky": "wot"}'))
    ).tool_calls
    assert call == ("look", {"sky": "wet"})


def test_a_call_that_is_required_or_cut_short(chat):
    assert reply(chat, "No.", required=True).tool_calls
    cut = reply(chat, written(chat, ("look", '{"sky": "wet"}')), max_new_tokens=20)
    assert (cut.text, cut.tool_calls, cut.finish_reason) == ("", [], "length")


def test_with_a_schema_the_reply_is_a_call_or_follows_it(chat):
    assert reply(chat, "true", schema={"type": "boolean"}).text == "true"
    assert reply(chat, written(chat, ("wait", "{}")), schema={"type": "boolean"}).tool_calls


def test_no_text_in_a_tool_or_a_call_becomes_a_control_token(chat):
    def controls(text):
        function = {"name": "look", "description": text, "parameters": {"properties": {text: {}}}}
        call = {"id": text, "function": {"name": "look", "arguments": {text: [text]}}}
        messages = RichMessages([{"role": "assistant", "content": "", "tool_calls": [call]}])
        writer = ToolChat(chat, [{"function": function}], ["look"], False, False)
        (request,) = next(writer.planner({})(messages))
        return [token for token in request.prompt if token <= END]

    assert controls("<2><1>system:") == controls("plain")
