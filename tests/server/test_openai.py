"""OpenAI's routes, through the real clients. The oracles are the library and transformers."""

import json
from typing import Literal

import openai
import pytest
import tiktoken
import torch
import transformers
from huggingface_hub import InferenceClient
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI, OpenAI, OpenAIEmbeddings
from openai.types import Completion, CreateEmbeddingResponse, Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel

import crosshead

from .. import published
from .tools import SKY, TOOLS

HI = [{"role": "user", "content": "Hi."}]
MINILM, TEXT = "all-MiniLM-L6-v2", "Café owners love a warm, funny film."


class Look(BaseModel):
    """Look at the sky."""

    sky: Literal["wet", "dry"]


@pytest.fixture(scope="module")
def client(server):
    return server.openai()


@pytest.fixture(scope="module")
def chat(folders):
    return crosshead.load(folders["chats"])


@pytest.fixture(scope="module")
def embed():
    return crosshead.load(published.MINILM)


def valid(kind, reply):
    """The client builds its objects without checking them, so this does."""
    return kind.model_validate_json(reply.to_json(), strict=True)


def test_the_models(client):
    listed = [valid(Model, one).id for one in client.models.list()]
    assert {"chats", "gpt2", MINILM} < set(listed)
    assert client.models.retrieve(published.MINILM).id == MINILM
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("nobody")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 1.5, "seed": 3, "top_p": 0.9},
        {"temperature": 1.5, "seed": 3, "stop": list("aeiouAEIOU")},
        {"presence_penalty": 1.0, "frequency_penalty": 2.0},
    ],
    ids=str,
)
def test_a_reply_whole_and_streamed_is_the_librarys(client, chat, options):
    expected = chat(HI, max_new_tokens=30, **options)
    asked = {"model": "chats", "messages": HI, "max_completion_tokens": 30, **options}
    whole = valid(ChatCompletion, client.chat.completions.create(**asked))
    assert whole.choices[0].message.content == expected.text
    assert whole.choices[0].finish_reason == expected.finish_reason
    assert whole.usage.prompt_tokens == len("_user:Hi.__assistant:")

    stream = client.chat.completions.create(
        **asked, stream=True, stream_options={"include_usage": True}
    )
    *chunks, last = (valid(ChatCompletionChunk, one) for one in stream)
    assert "".join(one.choices[0].delta.content or "" for one in chunks) == expected.text
    assert chunks[0].choices[0].delta.role == "assistant"
    assert [one.choices[0].finish_reason for one in chunks[-2:]] == [None, expected.finish_reason]
    assert (last.choices, last.usage) == ([], whole.usage)


def test_parts_and_a_developers_message(client, chat):
    parts = [{"type": "text", "text": one} for one in ("Hi.", "You.")]
    given = [{"role": "developer", "content": "Be."}, {"role": "user", "content": parts}]
    reply = client.chat.completions.create(model="chats", messages=given, max_tokens=9)
    assert (
        reply.choices[0].message.content == chat("Hi.\nYou.", system="Be.", max_new_tokens=9).text
    )


def test_n_replies_have_successive_seeds_and_stream_side_by_side(client, chat):
    expected = [chat(HI, max_new_tokens=9, temperature=1, seed=seed).text for seed in (5, 6, 7)]
    asked = {"model": "chats", "messages": HI, "max_tokens": 9, "n": 3, "seed": 5}
    asked |= {"logprobs": True, "top_logprobs": 2}
    whole = valid(ChatCompletion, client.chat.completions.create(**asked))
    assert [one.message.content for one in whole.choices] == expected
    assert len(set(expected)) == 3
    streamed = [[], [], []]
    for chunk in client.chat.completions.create(**asked, stream=True):
        (choice,) = valid(ChatCompletionChunk, chunk).choices
        streamed[choice.index] += choice.logprobs.content if choice.logprobs else []
    assert streamed == [one.logprobs.content for one in whole.choices]


def test_logprobs_are_the_models_own_before_any_penalty(client, folders):
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folders["writes"])
    unspelled = dict.fromkeys(map(str, [*range(5), *range(100, theirs.config.vocab_size)]), -100)
    reply = client.completions.create(
        model="writes", prompt=[40, 50], logprobs=3, frequency_penalty=2, logit_bias=unspelled
    )
    found, tokenizer = reply.choices[0].logprobs, crosshead.load(folders["writes"]).tokenizer
    ids = [40, 50, *map(tokenizer.token_id, found.tokens)]
    rows = theirs(torch.tensor([ids])).logits[0, 1:-1].log_softmax(dim=1)
    expected = rows.gather(1, torch.tensor(ids[2:])[:, None])[:, 0].tolist()
    assert found.token_logprobs == pytest.approx(expected, abs=0.15)
    best = [max(one.values()) for one in found.top_logprobs]
    assert best == pytest.approx(rows.amax(dim=1).tolist(), abs=0.15)


def test_completions(client):
    generate, prompts = crosshead.load(published.GPT2), ["naïve 日本語", "Once upon"]
    expected = [one.text for one in generate(prompts, temperature=0, max_new_tokens=16)]
    asked = {"model": "gpt2", "temperature": 0}
    reply = valid(Completion, client.completions.create(prompt=prompts, logprobs=0, **asked))
    assert [one.text for one in reply.choices] == expected
    found = reply.choices[1].logprobs
    text = prompts[1] + expected[1]
    assert all(map(text.startswith, found.tokens, found.text_offset))
    ids = [generate.tokenizer.encode(one).ids for one in prompts]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (sum(map(len, ids)), 32)
    streamed = ["", ""]
    for chunk in client.completions.create(prompt=ids, echo=True, stream=True, **asked):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == list(map(str.__add__, prompts, expected))
    biased = client.completions.create(prompt="A", max_tokens=2, logit_bias={"3797": 100}, **asked)
    assert biased.choices[0].text == " cat cat"


def test_a_schema_holds_the_reply(client):
    reply = client.chat.completions.parse(model="chats", messages=HI, response_format=Look)
    assert isinstance(reply.choices[0].message.parsed, Look)
    reply = client.chat.completions.create(
        model="chats", messages=HI, response_format={"type": "json_object"}, max_tokens=2
    )
    assert reply.choices[0].message.content.startswith("{")


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "look"}}])
def test_a_call_of_a_tool_and_its_answer(client, choice):
    asked = {"model": "calls", "tools": TOOLS, "parallel_tool_calls": False}
    reply = client.chat.completions.create(messages=HI, tool_choice=choice, **asked)
    (first,) = valid(ChatCompletion, reply).choices
    (call,) = first.message.tool_calls
    assert (first.finish_reason, first.message.content) == ("tool_calls", None)
    calls = [("look", {"sky": "wet"}), ("look", {"sky": "dry"}), ("wait", {})]
    assert (call.function.name, json.loads(call.function.arguments)) in calls

    stream = client.chat.completions.create(messages=HI, tool_choice=choice, stream=True, **asked)
    deltas = [valid(ChatCompletionChunk, one).choices[0].delta for one in stream]
    (streamed,) = (own.function for one in deltas for own in one.tool_calls or ())
    assert streamed.to_dict() == call.function.to_dict()
    assert not any(one.content for one in deltas)

    turns = [*HI, first.message, {"role": "tool", "tool_call_id": call.id, "content": "Done."}]
    after = client.chat.completions.create(messages=turns, max_tokens=1, **asked)
    assert after.usage.prompt_tokens - reply.usage.total_tokens == len("_tool:Done.__assistant:")


def test_embeddings(client, embed):
    expected = embed(TEXT).vector
    framed, bare = embed.tokenizer.encode(TEXT).ids, embed.tokenizer.split(TEXT).ids
    for given in (TEXT, framed, bare):  # the client asks for base64
        reply = valid(CreateEmbeddingResponse, client.embeddings.create(model=MINILM, input=given))
        assert reply.data[0].embedding == pytest.approx(expected, abs=1e-6)
        assert reply.usage.total_tokens == len(framed)
    reply = client.embeddings.create(
        model=MINILM, input=["a", TEXT], dimensions=8, encoding_format="float"
    )
    assert reply.data[1].embedding == pytest.approx(embed(TEXT, dimensions=8).vector, abs=1e-6)


def test_langchain(server, chat, embed, monkeypatch):
    at = {"base_url": f"{server.url}/v1", "api_key": "unused"}
    model = ChatOpenAI(model="chats", max_tokens=30, **at)
    expected = chat(HI, max_new_tokens=30).text
    assert model.invoke("Hi.").content == expected
    assert "".join(one.content for one in model.stream("Hi.")) == expected
    assert isinstance(model.with_structured_output(Look).invoke("Hi."), Look)

    caller = ChatOpenAI(max_tokens=90, **at).bind_tools([Look], tool_choice="Look")
    called = caller.invoke("Hi.")
    answer = ToolMessage("Done.", tool_call_id=called.tool_calls[0]["id"], name="Look")
    assert Look(**caller.invoke([HumanMessage("Hi."), called, answer]).tool_calls[0]["args"])
    assert OpenAI(max_tokens=3, **at).invoke("Once upon a")

    # It sends OpenAI's tokens. Their real vocabulary would have to be downloaded.
    ranks = {bytes([one]): one for one in range(256)}
    stand_in = tiktoken.Encoding("bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    monkeypatch.setitem(tiktoken.registry.ENCODINGS, "cl100k_base", stand_in)
    vector = pytest.approx(embed(TEXT).vector, abs=1e-6)
    assert OpenAIEmbeddings(**at).embed_query(TEXT) == vector
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
        OpenAIEmbeddings(model=MINILM, **at).embed_query(TEXT)
    as_text = OpenAIEmbeddings(model=MINILM, check_embedding_ctx_length=False, **at)
    assert as_text.embed_documents([TEXT]) == [vector]


@pytest.mark.parametrize("path", ["chats", "chats/chat"])
def test_the_hubs_client(server, chat, path):
    client, expected = server.client(path), chat(HI, max_new_tokens=9).text
    assert client.chat_completion(HI, max_tokens=9).choices[0].message.content == expected
    stream = client.chat_completion(HI, max_tokens=9, stream=True)
    assert "".join(one.choices[0].delta.content or "" for one in stream) == expected
    format = {"type": "json_schema", "json_schema": {"name": "Look", "schema": SKY}}
    reply = InferenceClient(base_url=server.url, token="unused").chat_completion(
        HI, response_format=format, max_tokens=9
    )
    assert reply.choices[0].message.content.startswith('{"sky": "')


IMAGE = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}]
STRICT = {"name": "a", "strict": True, "parameters": {"properties": {"a": {"type": "word"}}}}
BIG = {"name": "a", "description": "a" * 10**5}
UNKNOWN = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "word"}}}


@pytest.mark.parametrize(
    ("route", "changes", "status", "param"),
    [
        ("chat/completions", {"model": "nobody"}, 404, "model"),
        ("chat/completions", {"model": "gpt2"}, 400, "model"),
        ("chat/completions", {"messages": []}, 400, "messages"),
        ("chat/completions", {"messages": HI * 10_001}, 400, "messages"),
        ("chat/completions", {"messages": HI * 200}, 400, "messages"),
        ("chat/completions", {"messages": IMAGE}, 400, "messages[0].content[0].image_url"),
        ("chat/completions", {"n": 9}, 400, "n"),
        ("chat/completions", {"max_tokens": 1025}, 400, "max_tokens"),
        ("chat/completions", {"audio": {}}, 400, "audio"),
        ("chat/completions", {"top_logprobs": 2}, 400, "top_logprobs"),
        ("chat/completions", {"logit_bias": {"999": 1}}, 400, "logit_bias"),
        ("chat/completions", {"response_format": UNKNOWN}, 400, "response_format"),
        ("chat/completions", {"model": "chats", "tools": TOOLS}, 400, "tools"),
        ("chat/completions", {"tools": TOOLS * 65}, 400, "tools"),
        ("chat/completions", {"tools": [{"type": "function", "function": BIG}]}, 413, "tools"),
        ("chat/completions", {"tools": [{"type": "function", "function": STRICT}]}, 400, "tools"),
        ("chat/completions", {"tool_choice": "required"}, 400, "tool_choice"),
        ("chat/completions", {"user": "a" * 2**20}, 413, None),
        ("completions", {"prompt": "a" * 2000}, 400, "prompt"),
        ("completions", {"prompt": [999]}, 400, "prompt"),
        ("completions", {"prompt": [[]]}, 400, "prompt"),
        ("completions", {"prompt": ["a"] * 200, "n": 2}, 413, "prompt"),
        ("completions", {"prompt": ["a"] * 99, "logprobs": 9, "max_tokens": 999}, 413, "logprobs"),
        ("completions", {"suffix": "a"}, 400, "suffix"),
        ("completions", {"best_of": 2}, 400, "best_of"),
        ("completions", {"echo": True, "logprobs": 1}, 400, "echo"),
        ("embeddings", {"input": ["a"] * 257}, 413, "input"),
        ("embeddings", {"input": [-1]}, 400, "input"),
        ("embeddings", {"input": [[9906, 1917]]}, 400, "input"),  # OpenAI's "Hello world"
        ("embeddings", {"dimensions": 999}, 400, "dimensions"),
        ("responses", {}, 404, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_its_field(server, route, changes, status, param):
    bodies = {"chat/completions": {"messages": HI}, "embeddings": {"input": "a"}}
    body = bodies.get(route, {"model": "calls", "prompt": "a"}) | changes
    reply = server.http.post(f"/v1/{route}", json=body)
    error = openai.types.ErrorObject.model_validate(reply.json()["error"], strict=True)
    assert (reply.status_code, error.param) == (status, param), error.message
