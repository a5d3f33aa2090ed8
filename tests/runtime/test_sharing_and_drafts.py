"""Shared prefixes, chunks and drafts, against the same search with none of them."""

import random
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead.decoding import Options, Request
from crosshead.decoding.drafts import Drafter
from crosshead.runtime import decoding, kernels
from crosshead.runtime.decoding import Decoding
from crosshead.runtime.decoding_step import ConversationStep, DecoderStep

from .. import tiny

pytestmark = pytest.mark.skipif(not kernels.available(), reason="exactness is the kernels'")


@pytest.fixture(scope="module", params=[("llama", "int4"), ("gpt2", "int8")], ids="-".join)
def task(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    sizes = {"llama": {"max_position_embeddings": 512}, "gpt2": {"n_positions": 512}}
    kind, precision = request.param
    tiny.write(folder, kind, **sizes[kind])
    return crosshead.load(folder, "generate", precision=precision)


@contextmanager
def passes(task):
    """How many tokens each pass of the model reads."""
    sizes = []
    with task.model.body.register_forward_pre_hook(lambda _, ids: sizes.append(len(ids[0]))):
        yield sizes


def finish(task, search, requests=(), each_step=1):
    waiting, outputs = list(requests), {}
    with task.predicting():
        while waiting or search.requests:
            for request in waiting[:each_step]:
                search.admit(request)
            del waiting[:each_step]
            outputs |= search.step()
    return [outputs[request] for request in requests]


def plainly(task, request):
    """Alone, with no drafts, and in one piece."""
    step = DecoderStep(task.model, task.device)
    step.takes_drafts = False
    return finish(task, Decoding(task.model, task.runtime, step), [request])[0]


def asking(prompt, **options):
    return Request((), tuple(prompt), Options(**{"max_new_tokens": 9, "end_tokens": (), **options}))


def noise(seed, length):
    return random.Random(seed).choices(range(5, 40), k=length)


requests = st.builds(
    lambda stem, shared, own, options: asking(noise(stem, shared) + own, **options),
    st.integers(0, 1),
    st.integers(0, 60),
    st.lists(st.integers(5, 7), min_size=1, max_size=14),
    st.sampled_from(
        [{}, {"beams": 2}, {"temperature": 1.0, "top_k": 3, "seed": 1}, {"repetition_penalty": 1.3}]
    ),
)


@given(
    st.lists(requests, min_size=1, max_size=6),
    st.sampled_from([2, 20, 1000]),
    st.sampled_from([8, 1024]),
    st.integers(1, 4),
)
def test_outputs_are_bit_identical(task, asked, budget, chunk, each_step):
    search = Decoding(task.model, task.runtime, DecoderStep(task.model, task.device, budget), chunk)
    expected = [plainly(task, request) for request in asked]
    for _ in range(2):  # the second time, from what it has kept
        assert finish(task, search, asked, each_step) == expected
        assert search.rest()
        tensors = search._model_step.targets._tensors.values()
        assert all(len(keys) <= budget for keys, _ in tensors)


@given(requests, st.lists(st.integers(0, 5), min_size=3, max_size=3))
def test_a_draft_counts_as_far_as_it_is_right(task, monkeypatch, request_, rights):
    expected = plainly(task, request_)

    def draft(self, tokens, most):
        right = expected.tokens[len(tokens) : len(tokens) + rights[len(tokens) % 3]]
        return (*right, 3, 4)[: min(most, 8 - len(tokens))]

    monkeypatch.setattr(Drafter, "draft", draft)
    with passes(task) as sizes:
        assert finish(task, Decoding(task.model, task.runtime), [request_]) == [expected]
    if request_.options.beams == 1 and rights[1]:
        assert len(sizes) < len(expected.tokens)


@pytest.mark.parametrize("short", [1, 2, 3])
def test_a_prompt_short_enough_to_be_a_step_lends_no_keys(task, short):
    asked = [asking(noise(0, 12)[:short]), asking(noise(0, 12))]
    together = finish(task, Decoding(task.model, task.runtime), asked, each_step=2)
    assert together == [plainly(task, request) for request in asked]


@given(st.lists(st.lists(st.integers(5, 7), max_size=6), min_size=2, max_size=3))
def test_a_conversation_is_bit_identical_to_fresh_starts(task, turns):
    step, text = ConversationStep(task.model, task.device, exact=True), [5]
    for turn in turns:
        request = asking([*text, *turn], max_new_tokens=4)
        (output,) = finish(task, Decoding(task.model, task.runtime, step), [request])
        assert output == plainly(task, request)
        text = [*request.prompt, *output.tokens]


def test_a_table_reads_its_instruction_once(task):
    instruction = "Say which of these it is, and why. " * 5
    with passes(task) as sizes:
        task([f"{instruction}row {n}" for n in range(30)], max_new_tokens=1)
    length = len(task.tokenizer.encode(instruction).ids)
    assert length < sum(sizes) < length + 30 * 8


def test_others_go_on_while_a_long_prompt_is_read(task):
    search = Decoding(task.model, task.runtime, chunk=16)
    short, long = asking([5, 6, 7], max_new_tokens=50), asking(noise(0, 200))
    search.admit(short)
    search.admit(long)
    with passes(task) as sizes, task.predicting():
        for _ in range(5):
            search.step()
    assert max(sizes) == 16
    assert len(search.certain(short).tokens) >= 5
    search.cancel(long)
    assert search.requests == [short]


def test_a_draft_is_what_followed_the_longest_match():
    drafter = Drafter(asking([1, 2, 3, 4, 10, 11, 12, 13, 9, 3, 4, 20, 21], max_new_tokens=99))
    assert drafter.draft((7,), 9) == ()
    assert drafter.draft((7, 3, 4), 9) == (20, 21)
    assert drafter.draft((7, 3, 4, 1, 2, 3, 4), 9) == (10, 11, 12, 13)
    assert drafter.draft((7, 3, 4, 1, 2, 3, 4, 10), 2) == (11, 12)


def test_what_a_schema_forces_is_drafted(tiny_chat, monkeypatch):
    extract = crosshead.load(
        tiny_chat, "extract", fields=["overall_mood:happy|sad", "paid:boolean"]
    )
    with passes(extract) as drafted:
        result = extract("Fine.")
    monkeypatch.setattr(decoding, "DRAFT_ROWS", 0)
    with passes(extract) as plain:
        assert extract("Fine.") == result
    assert len(drafted) < len(plain) / 2


def test_a_conversation_and_a_stream_are_the_same_with_drafts(tiny_chat, monkeypatch):
    chat = crosshead.load(tiny_chat, "chat", max_new_tokens=40, temperature=0)

    def replies():
        talk = chat.conversation()
        return [talk(text) for text in ("abababab", "Again.")], "".join(chat.stream("abab"))

    with passes(chat) as drafted:
        result = replies()
    monkeypatch.setattr(decoding, "DRAFT_ROWS", 0)
    with passes(chat) as plain:
        assert replies() == result
    assert sum(drafted) > sum(plain)
