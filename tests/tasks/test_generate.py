from collections import Counter

import pytest
import torch
import transformers

import crosshead
from crosshead import CrossheadError
from crosshead.decoding import Options, Request
from crosshead.decoding.sampling import Sampler

from .. import published, tiny


@pytest.fixture(scope="module")
def generate():
    return crosshead.load(published.GPT2, max_new_tokens=15)


@pytest.fixture
def scripted(generate):
    """Makes the model write a given text, and then end."""
    script = []

    def steer(module, inputs, logits):
        logits[0, script.pop(0)] += 1000

    def write(text):
        script[:] = [*generate.tokenizer.encode(text).ids, 50256]

    with generate.model.output.register_forward_hook(steer):
        yield write


@pytest.mark.parametrize(
    "name", [published.GPT2, pytest.param(published.FLAN, marks=pytest.mark.large)]
)
def test_greedy_float32_generates_what_transformers_generates(name):
    ours = crosshead.load(name, "generate", precision="float32", temperature=0, max_new_tokens=20)
    theirs = getattr(
        transformers, "GPT2LMHeadModel" if name == published.GPT2 else "T5ForConditionalGeneration"
    ).from_pretrained(name)
    tokenizer, prompts = (
        transformers.AutoTokenizer.from_pretrained(name),
        ["Once upon a time", "Who wrote Hamlet?"],
    )
    for prompt, result in zip(prompts, ours(prompts), strict=True):
        inputs = tokenizer(prompt, return_tensors="pt")
        (ids,) = theirs.generate(**inputs, do_sample=False, max_new_tokens=20)
        new = ids[inputs.input_ids.shape[1] :] if name == published.GPT2 else ids
        assert result.text == tokenizer.decode(new, skip_special_tokens=True)


def test_int8_picks_float32s_next_token_nearly_always(generate):
    ids = torch.tensor([generate.tokenizer.encode(" ".join(published.SENTENCES)).ids])
    exact, _ = crosshead.load_model(published.GPT2)
    with torch.no_grad():
        assert (generate.model(ids).argmax(-1) == exact(ids).argmax(-1)).float().mean() > 0.93


def test_a_seed_repeats_alone_and_in_a_batch(generate):
    first = generate("Once upon a time", seed=1, temperature=0.9, top_p=0.9)
    assert (
        generate(["Hi", "Once upon a time"], seed=1, temperature=0.9, top_p=0.9)[1].text
        == first.text
    )
    assert generate("Once upon a time", seed=2, temperature=0.9, top_p=0.9).text != first.text
    assert generate("Hi", top_k=1).text == generate("Hi", temperature=0).text


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(1, 0, 1), (0.5, 3, 1), (2, 0, 0.7), (1, 4, 0.8)]
)
def test_draws_follow_transformers_distribution(temperature, top_k, top_p):
    logits = expected = torch.tensor([[0.5, 2.0, -torch.inf, 1.0, -1.0, 0.0]])
    for warper in (
        transformers.TemperatureLogitsWarper(float(temperature)),
        transformers.TopKLogitsWarper(top_k or 6),
        transformers.TopPLogitsWarper(top_p),
    ):
        expected = warper(None, expected)
    options = Options(
        max_new_tokens=1, end_tokens=(), temperature=temperature, top_k=top_k, top_p=top_p, seed=0
    )
    sampler = Sampler(Request((), (0,), options))
    draws = Counter(sampler.draw(logits[0])[1][0] for _ in range(4000))
    assert [draws[token] / 4000 for token in range(6)] == pytest.approx(
        expected.softmax(-1)[0].tolist(), abs=0.025
    )
    assert set(draws) == set(expected[0].isfinite().nonzero()[:, 0].tolist())


def test_streamed_pieces_join_to_the_whole_and_split_no_character(generate, scripted):
    scripted("naïve 😃 日本語")
    stream = generate.stream("Hi")
    pieces = list(stream)
    assert "".join(pieces) == stream.result.text == "naïve 😃 日本語"
    assert len(pieces) > 3
    assert stream.result.finish_reason == "stop"


def test_a_stop_string_across_two_tokens_is_neither_shown_nor_missed(generate, scripted):
    scripted("one twine one two three")
    assert "".join(generate.stream("Hi", stop=["never", "e two"])) == "one twine on"
    scripted("one twine one two three")
    result = generate("Hi", stop="e two")
    assert (result.text, result.finish_reason) == ("one twine on", "stop")


def test_a_tokenizer_that_tidies_spaces_streams_the_same_text():
    generate = crosshead.load(published.T5, "generate")
    prompt = "translate English to French: Hello, is it you? It is not me!"
    pieces = list(generate.stream(prompt))
    assert len(pieces) > 3
    assert "".join(pieces) == generate(prompt).text


def test_a_prompt_that_is_too_long_keeps_its_end_and_an_empty_one_works(tmp_path):
    tiny.write(tmp_path, "gpt2")
    generate = crosshead.load(tmp_path, max_new_tokens=4)
    result = generate("x" * 100 + "the end")
    assert result.truncated
    assert result.text == generate("x" * 53 + "the end").text
    assert not generate("").truncated


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature": -1}, "temperature"),
        ({"top_p": 2}, "top_p"),
        ({"stop": ""}, "stop"),
        ({"beams": 2, "top_k": 5}, "does not sample"),
    ],
)
def test_wrong_options(generate, options, message):
    with pytest.raises(CrossheadError, match=message):
        generate("Hi", **options)


def test_wrong_options_given_to_load_fail_there(tmp_path):
    tiny.write(tmp_path, "gpt2")
    with pytest.raises(CrossheadError, match="beams"):
        crosshead.load(tmp_path, beams=0)
