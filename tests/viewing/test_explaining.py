"""Sentences, grounding, roles, the lens and attributions, against the tasks' own results."""

import copy
import json
import re

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import nn
from crosshead.viewing import packing
from crosshead.viewing.tokens import Token, revealed, words

from .. import published, tiny

THREE = "The house is small. Two dogs run across a field. Where is the nearest station?"


def facts(seen):
    return json.loads(re.search('application/json">(.*?)</script>', seen.html())[1])


@pytest.fixture(scope="module")
def t5():
    return crosshead.load(published.T5, precision="float32", target="de", beams=1)


def test_sentences_stand_side_by_side(t5):
    seen = crosshead.view(t5, THREE)
    first = crosshead.view(t5, "The house is small.").weights()
    rows, columns = first.shape[2:]
    assert seen.written == t5(THREE).text
    assert seen.weights().shape[2:] == (len(seen.queries()), len(seen.keys()))
    assert numpy.array_equal(seen.weights()[..., :rows, :columns], first)
    assert not seen.weights()[..., :rows, columns:].any()
    assert seen.figure(layers=4).axes[0].get_yticklabels()[2].get_text() == "Haus → ist"
    sources = re.findall(r"\w+|\S", THREE)
    assert all(sources[one.source_index] == one.source for one in seen.alignments())
    assert numpy.array_equal(
        crosshead.view(t5, THREE, written=seen.written).weights(), seen.weights()
    )
    assert "read whole" in crosshead.view(t5, THREE, written="Ein Satz.").warnings[0]
    assert crosshead.view(t5, THREE, split_sentences=False).keys().count("</s>") == 1


def test_a_words_grounding_is_its_part_of_the_translations(t5):
    text = "The house is small."
    seen = crosshead.view(t5, text)
    of_the_end = seen.weights()[4, :, -1, 5:-1].sum(axis=-1).mean()
    mean = numpy.mean([*(one.grounding for one in seen.alignments()), of_the_end])
    assert mean == pytest.approx(t5(text).grounding, abs=1e-4)
    few = crosshead.view(t5, text, layers=0, heads=0).alignments()
    assert [one.grounding for one in few] == [one.grounding for one in seen.alignments()]


def test_a_sentence_that_was_translated_again_aligns_without_its_frame(t5):
    framed = 0
    for text in ("The mattress was lumpy.", "The pool was filthy."):
        seen = crosshead.view(t5, text)
        framed += facts(seen)["runs"][0]["isFramed"]
        assert seen.written == t5(text).text
        assert "".join(one.target for one in seen.alignments()).lower() == "".join(
            seen.written.lower().split()
        )
        assert {one.source for one in seen.alignments()} <= set(re.findall(r"\w+|\S", text))
    assert framed


def test_the_command_names_its_method_and_shows_no_stand_in(command):
    given = "--model", published.T5, "--to", "de", "--alignments"
    _, output, errors = command("view", "Write to ada@example.org today.", *given)
    assert "ada@example.org\tada@example.org\t" in output
    assert "later half of the layers" in errors


@given(st.lists(st.integers(1, 12), unique=True).map(sorted))
def test_a_stand_in_is_one_word_however_it_is_cut(cuts):
    text = " to XAX, [2]."
    pieces = [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    shown = revealed([Token(0, one) for one in pieces], {"XAX": "a@b.c", "[2]": "{name}"})
    assert "".join(one.text for one in shown) == " to a@b.c, {name}."
    assert any("a@b.c" in word.text for word in words(shown))


@pytest.mark.parametrize(
    ("kind", "head"),
    [("bert", nn.SequenceClassifier), ("bert", nn.TokenClassifier), ("gpt2", nn.LanguageModel)],
    ids=tiny.name_of,
)
def test_the_lens_is_the_model_without_its_later_layers(tmp_path, kind, head):
    tiny.write(tmp_path, kind, head)
    model = crosshead.load_model(tmp_path)[0]
    shorter = copy.deepcopy(model)
    del shorter.body.layers[1:]
    more = {"written": [9]} if kind == "gpt2" else {}
    whole, cut = (
        facts(crosshead.view(one, [7, 8, 9], **more))["runs"][0]["prediction"]
        for one in (model, shorter)
    )
    for layer, expected in [(0, cut), (-1, whole)]:
        lens = whole.get("lens") or whole["steps"][-1]["lens"]
        best = (expected.get("labels") or expected["steps"][-1]["candidates"])[0]
        assert lens[layer][:2] == [best["name"], pytest.approx(best["probability"], abs=1e-4)]


def test_an_attribution_is_what_the_label_loses_without_the_word(monkeypatch):
    classify = crosshead.load(published.SENTIMENT, precision="float32")
    text = ["The", "Performances", "are", "unpretentious", "and", "wonderful"]
    found = crosshead.view(classify, " ".join(text)).attributions()
    assert [one.text for one in found] == text
    for one in found:
        rest = text[: one.word_index] + text[one.word_index + 1 :]
        assert one.score == pytest.approx(classify(" ".join(rest)).scores["POSITIVE"], abs=1e-4)
    assert max(found, key=lambda one: one.effect).text == "wonderful"

    monkeypatch.setattr("crosshead.viewing.view.BUDGET", 600)
    long = (
        "It is on at the town hall on Monday. " * 2 + "It is dreadful. " + "It is in French. " * 2
    )
    found = crosshead.view(classify, long, layers=0).attributions()
    assert "".join(one.text for one in found).replace(" ", "") == long.replace(" ", "")
    assert max(found, key=lambda one: one.effect).text == "dreadful"
    with pytest.raises(crosshead.CrossheadError, match="no classifier"):
        crosshead.view(nn.Encoder(nn.Config(9, 8, 2, 1)), [1]).attributions()


class OfFixedLength(nn.SequenceClassifier):
    def forward(self, ids):
        return super().forward(ids.view(1, 3))


def test_what_cannot_or_need_not_be_explained_is_still_shown(tiny_classifier):
    model = OfFixedLength(nn.Encoder(nn.Config(9, 8, 2, 1)), 2)
    assert "no word is marked" in crosshead.view(model, [1, 2, 3]).warnings[0]
    assert facts(crosshead.view(tiny_classifier, "a b", explain=False))["attributions"] == []
    found = crosshead.view(published.SENTIMENT, "I don't love 😀 it").attributions()
    assert [one.text for one in found] == ["I", "don't", "love", "😀", "it"]


def test_the_page_says_what_the_model_was_really_given(t5):
    assert "glossary" in crosshead.view(t5, "The house.", glossary={"house": "Bude"}).warnings[0]
    few = facts(crosshead.view(t5, "The <b>house</b> is small.", layers=[0, 1], heads=0))
    assert few["alignment"]["method"].endswith("head 0 in layer 1")
    names = [one["name"] for one in few["runs"][0]["axes"]["cross"]["keys"]["tokens"]]
    assert bool(few["runs"][0]["kept"]) == ("<b>" in names)


def test_roles_follow_the_template_even_where_a_turn_names_one(tiny_chat):
    turns = [("user", "assistant"), ("assistant", "user"), ("user", "#")]
    messages = [{"role": role, "content": content} for role, content in turns]
    tokens = facts(crosshead.view(tiny_chat, messages, written="ok"))["runs"][0]["axes"]["decoder"][
        "keys"
    ]["tokens"]
    said = {
        role: "".join(x["name"] for x in tokens if x["role"] == role)
        for role in ("user", "assistant", "system")
    }
    assert said == {"user": "assistant#", "assistant": "usero", "system": ""}


@given(st.integers(0, 99), st.sampled_from(packing.DIGIT_COUNTS))
def test_packed_numbers_are_plain_text_and_close(seed, digits):
    draw = numpy.random.default_rng(seed)
    rows = (draw.normal(size=(5, 7 + seed % 2)) * 10.0 ** draw.uniform(-1, 1, (5, 1))).astype("f4")
    found, rounded = packing.packed(rows, digits)
    assert json.dumps(found["text"]) == f'"{found["text"]}"'
    assert (
        abs(rounded - rows) <= abs(rows).max(axis=1, keepdims=True) * (1.2 / 92**digits + 1e-7)
    ).all()
