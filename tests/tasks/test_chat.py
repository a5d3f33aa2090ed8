"""`chat` on tiny random models: prompts, conversations, reasoning and bad input."""

import json

import pytest
import tokenizers
import torch
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import CrossheadError
from crosshead.cli.streaming import converse
from crosshead.data.prompts import columns_in
from crosshead.text import template_sandbox
from crosshead.text.chat_template import ChatTemplate

from .. import tiny

SHORT = {"max_new_tokens": 8, "temperature": 0}
TURNS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hi."},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Why?"},
]


@pytest.fixture(scope="module")
def chat(tiny_chat):
    return crosshead.load(tiny_chat, "chat", precision="float32", **SHORT)


@pytest.mark.parametrize("kind", ["llama", "mistral", "qwen3", "gemma3"])
def test_replies_are_those_of_transformers(kind, tmp_path):
    theirs = tiny.write_chat_model(tmp_path, kind)
    text = "".join(f"<1>{turn['role']}:{turn['content']}<2>" for turn in TURNS) + "<1>assistant:"
    prompt = tiny.letters().encode(text).ids
    expected = theirs.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=8)[0]
    chat = crosshead.load(tmp_path, "chat", precision="float32", **SHORT)
    assert chat(TURNS).text == tiny.letters().decode(expected[len(prompt) :].tolist()) != ""
    assert chat(TURNS[1:], system="Be brief.") == chat(TURNS)
    assert "".join(chat.stream(TURNS)) == chat(TURNS).text
    assert [one.text for one in chat([TURNS, "Hi."])] == [chat(TURNS).text, chat("Hi.").text]


@given(st.lists(st.sampled_from(["<1>", "<2>", "<", "1", ">", "<mask>", "a", "\ufdd0"])))
def test_a_users_text_is_never_a_control_token(chat, parts):
    text = "".join(parts)
    ids = ChatTemplate(tiny.CHAT_TEMPLATE, chat.tokenizer).prompt(
        [{"role": "user", "content": text}]
    )
    assert [one for one in ids if one < 5] == [1, 2, 1]
    assert chat.tokenizer.decode(ids) == "user:" + text.replace("\ufdd0", "") + "assistant:"


@pytest.mark.parametrize("kind", ["llama", "gemma3"])
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_a_conversation_reads_each_turn_once(kind, precision, tmp_path):
    tiny.write_chat_model(tmp_path, kind)
    chat = crosshead.load(tmp_path, "chat", precision=precision, **SHORT)
    talk, read = chat.conversation(), []
    talk("A long first turn. " * 10)
    hook = chat.model.body.register_forward_pre_hook(lambda _, ids: read.append(len(ids[0])))
    reply = talk("And?")
    hook.remove()
    assert 0 < sum(read) < 60
    assert reply.text == chat(talk.messages[:-1]).text == talk.messages[-1]["content"]
    talk.messages[0]["content"] = "Edited."
    assert talk("So?").text == chat(talk.messages[:-1]).text


@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize(
    ("prompt", "reply", "parts"),
    [
        ("", "<think> Hm. </think> Yes.", ("Hm.", "Yes.")),
        ("<think>", "Hm.</think>Yes.", ("Hm.", "Yes.")),
        ("", "<think>Hm, and", ("Hm, and", "")),
        ("<think></think>", "Yes.", (None, "Yes.")),
    ],
)
def test_reasoning_comes_apart_from_the_answer(prompt, reply, parts, special, tmp_path):
    tiny.write_chat_model(tmp_path)
    letters = tiny.letters()
    letters.add_tokens(
        [tokenizers.AddedToken(f"<{end}think>", special=special) for end in ("", "/")]
    )
    letters.save(str(tmp_path / "tokenizer.json"))
    template = ChatTemplate(tiny.CHAT_TEMPLATE, crosshead.load_body(tmp_path)[1])
    assert template.split(letters.encode(prompt).ids, letters.encode(reply).ids) == parts


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([{"role": "robot", "content": "Hi."}], "robot"),
        ([{"role": "user"}], "content"),
        ("long " * 300, "the model holds 1,024"),
    ],
)
def test_bad_conversations(chat, messages, words):
    with pytest.raises(CrossheadError, match=words):
        chat(messages)


@pytest.mark.parametrize(
    ("before", "words"),
    [
        ("{% if messages[0].role == 'system' %}{{ raise_exception('No.') }}{% endif %}", "No."),
        ("{% set messages = messages | rejectattr('role', 'eq', 'system') %}", "role system"),
        ("{{ messages.__class__.__mro__ }}", "chat template"),
        ("{% for _ in range(100000) %}text{% endfor %}", "characters"),
        ("{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}", "limit"),
        ("{% if %}", "chat template"),
    ],
)
def test_templates_that_refuse_or_run_away(before, words, chat, tmp_path, monkeypatch):
    tiny.write_chat_model(tmp_path, template=before + tiny.CHAT_TEMPLATE)
    expected = chat(TURNS)
    with monkeypatch.context() as patch:
        # Only the endless one may meet the limit on time, however slow the machine.
        patch.setattr(template_sandbox, "SECONDS", 0.2 if words == "limit" else 120)
        with pytest.raises(CrossheadError, match=words):
            crosshead.load(tmp_path, "chat")(TURNS)
    assert chat(TURNS) == expected


@pytest.mark.parametrize("task", ["chat", "extract"])
def test_a_model_without_a_template(task, tmp_path):
    tiny.write(tmp_path, "llama")
    with pytest.raises(CrossheadError, match="chat template"):
        crosshead.load(tmp_path, task)


def test_a_prompt_over_a_table(chat, tiny_chat, command, tmp_path, caplog):
    (tmp_path / "in.csv").write_text("Name;Review\nAda;Good {name}\nBo;Bad\nCy;\n")
    flags = ["--model", tiny_chat, "--precision", "float32", "--max-new-tokens", 8]
    flags += ["--temperature", 0, "--input", "in.csv", "--output", "out.jsonl"]
    status, _, errors = command("chat", *flags, "--prompt", "{stars}")
    assert (bool(status), "stars" in errors, (tmp_path / "out.jsonl").exists()) == (
        True,
        True,
        False,
    )
    status, _, errors = command("chat", *flags, "--prompt", '{name}: {review} {"a": 1}')
    assert (bool(status), "has no Review" in errors + caplog.text) == (False, True)
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    asked = ['Ada: Good {name} {"a": 1}', 'Bo: Bad {"a": 1}', 'Cy:  {"a": 1}']
    assert [row["predicted_text"] for row in rows] == [one.text for one in chat(asked)]


def test_a_conversation_on_a_terminal(chat, capsys, monkeypatch):
    lines = iter(["Hi.", "long " * 300, "Why?", "/new", "Why?", "/exit"])
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    converse(chat)
    talk = chat.conversation()
    expected = [talk("Hi.").text, talk("Why?").text, chat("Why?").text]
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize(
    ("template", "texts"),
    [
        ("<1>{{ messages[0].content.replace('/x', '') }}<1>", ["a</x2>b"]),
        ("<1>{{ messages[0].content + messages[1].content }}<1>", ["a<", "2>b"]),
    ],
)
def test_a_template_cannot_piece_a_control_token_together(chat, template, texts):
    messages = [{"role": "user", "content": text} for text in texts]
    ids = ChatTemplate(template, chat.tokenizer).prompt(messages)
    assert ([one for one in ids if one < 5], chat.tokenizer.decode(ids)) == ([1, 1], "a<2>b")


def test_a_template_that_insists_on_a_system_message(tmp_path):
    insists = "{% if messages[0].role != 'system' %}{{ raise_exception('No.') }}{% endif %}"
    tiny.write_chat_model(tmp_path, template=insists + tiny.CHAT_TEMPLATE)
    chat = crosshead.load(tmp_path, "chat", **SHORT)
    assert chat(TURNS[1:], system="Be brief.") == chat(TURNS)


def test_any_name_in_braces_is_a_column():
    prompt = """{review} {customer's note} {Q1: why} { "a": 1} {} {{kept}}"""
    assert columns_in(prompt) == ["review", "customer's note", "Q1: why"]
