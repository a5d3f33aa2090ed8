import csv
import json
import textwrap
import unicodedata
from pathlib import Path

import pytest
import tokenizers
import transformers

import crosshead
from crosshead.nn import TokenClassifier
from crosshead.server.limits import Limits, RequestError
from crosshead.server.protocol import TokenClassification

from .. import published, tiny


@pytest.fixture(scope="module")
def tag():
    return crosshead.load(published.NER)


def found(result):
    return [(entity.label, entity.text) for entity in result.entities]


def test_float32_gives_transformers_entities():
    texts = [
        "Ada Lovelace lived in London.",
        "Angela Merkel met Siemens managers in New York, and spoke German.",
        "Nothing here has a name.",
    ]
    theirs = transformers.pipeline(
        "token-classification", published.NER, aggregation_strategy="first"
    )
    for result, expected in zip(
        crosshead.load(published.NER, precision="float32")(texts), theirs(texts), strict=True
    ):
        assert [(one.label, one.start, one.end, one.score) for one in result.entities] == [
            (one["entity_group"], one["start"], one["end"], pytest.approx(one["score"], abs=1e-4))
            for one in expected
        ]


def test_whole_words_with_offsets_into_the_callers_string(tag):
    text = "😀 Zoë  Müller-Lüdenscheidt flew to Thiruvananthapuram."
    result = tag(text)
    assert found(result) == [("PER", "Zoë  Müller-Lüdenscheidt"), ("LOC", "Thiruvananthapuram")]
    assert all(text[entity.start : entity.end] == entity.text for entity in result.entities)


@pytest.mark.large
def test_a_name_after_2000_tokens_is_found(tag):
    text = "It was a quiet day at the office. " * 230 + "Then Ada Lovelace arrived."
    result = tag(text)
    (entity,) = result.entities
    assert (text[entity.start : entity.end], result.truncated) == ("Ada Lovelace", False)


def test_a_name_sliding_across_a_windows_edge_is_found_once(tag, monkeypatch):
    monkeypatch.setattr(tag, "max_tokens", 64)
    words = ("it was a quiet day and " * 16).split()
    texts = [
        " ".join([*words[:at], "then Ada Lovelace came and", *words[at:]])
        for at in range(36, 66, 2)
    ]
    assert [found(result) for result in tag(texts)] == [[("PER", "Ada Lovelace")]] * len(texts)


def test_plain_tags_give_one_for_each_word(tmp_path):
    tiny.write(tmp_path, "bert", TokenClassifier, id2label={0: "NOUN", 1: "VERB"})
    text = "Dogs bark, cats don't. " * 9
    words = [entity.text for entity in crosshead.load(tmp_path)(text).entities]
    assert words == ["Dogs", "bark", ",", "cats", "don", "'", "t", "."] * 9


@pytest.mark.parametrize("text", ["", "  ", "\u200b"])
def test_text_without_tokens_has_no_entities(tag, text):
    assert tag(text).entities == []


@pytest.mark.parametrize(
    "layout",
    [
        "Offices:\n{}\n{}\n{}",
        "{}\r\n{}\r\n{}\r\n",
        "{}\t{}\t{}",
        "- {}\n* {}\n1. {}",
        "{} • {} | {}",
    ],
)
def test_each_item_of_a_list_is_an_entity(tag, layout):
    places = ["New York", "Los Angeles", "San Diego"]
    assert found(tag(layout.format(*places))) == [("LOC", place) for place in places]


def test_a_name_runs_across_a_wrapped_line(tag):
    text = "Last spring Ada Lovelace went from New York to Los Angeles with Mary Somerville."
    for result in tag([textwrap.fill(text, width) for width in (16, 21, 39, 50, 68)]):
        names = [" ".join(name.split()) for _, name in found(result)]
        assert names == ["Ada Lovelace", "New York", "Los Angeles", "Mary Somerville"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("She met J. K. Smith.", ["J. K. Smith"]),
        ("She met J.R.R. Tolkien in St. Louis.", ["J.R.R. Tolkien", "St. Louis"]),
        ("Martin Luther King Jr. spoke in the U.S.", ["Martin Luther King Jr.", "U.S."]),
        ("Mr. O'Brien of AT&T climbed Mt. Everest.", ["O'Brien", "AT&T", "Mt. Everest"]),
        ("I saw Malcolm X. John saw him too.", ["Malcolm X", "John"]),
    ],
)
def test_initials_and_abbreviations_stay_in_their_name(tag, text, names):
    assert [name for _, name in found(tag(text))] == names


def test_decomposed_text_gives_the_same_entities(tag):
    composed = "François Lemaître visited Besançon."
    text = unicodedata.normalize("NFD", composed)
    entities = tag(text).entities
    assert [(unicodedata.normalize("NFC", one.text), one.score) for one in entities] == [
        (one.text, pytest.approx(one.score, abs=1e-4)) for one in tag(composed).entities
    ]
    assert [text[one.start : one.end] for one in entities] == [text[:19], text[28:-1]]
    assert tag(text, redact=True).redacted == "[PER] visited [LOC]."


@pytest.mark.parametrize("case", [str.lower, str.upper, str.capitalize])
def test_names_without_their_capitals_are_found_with_a_warning(tag, case):
    text = case("please send it to john baker in boston")
    result = tag(text)
    assert found(result) == [("PER", text[18:28]), ("LOC", text[32:])]
    (warning,) = result.warnings
    assert "dslim/bert-base-NER-uncased" in warning


def test_no_warning_on_capitals_where_there_is_no_name(tag):
    texts = ["the weather is nice today", "KEEP OUT OF REACH OF CHILDREN", "IBM", "12 34", "yes"]
    assert [one.warnings for one in tag([*texts, *published.SENTENCES])] == [[]] * 21


@pytest.mark.parametrize(
    ("labels", "lower", "warns"),
    [("B-PER I-PER", False, True), ("B-PER I-PER", True, False), ("NOUN PROPN", False, False)],
)
def test_only_a_cased_model_of_names_needs_capitals(tmp_path, labels, lower, warns):
    tiny.write(tmp_path, "bert", TokenClassifier, id2label=dict(enumerate(labels.split())))
    if lower:
        letters = tiny.letters()
        letters.normalizer = tokenizers.normalizers.Lowercase()
        letters.save(str(tmp_path / "tokenizer.json"))
    assert bool(crosshead.load(tmp_path)("ask john baker").warnings) == warns


def test_redaction(tag):
    text = (
        "I'm Will Smith (will.smith@example.co.uk, +44 20 7946 0958).\n\n"
        "Smith will pay $1,200.50 on 2024-01-15 with 4111 1111 1111 1111. See SMITH_notes.txt"
    )
    result = tag(text, redact=True)
    assert result.redacted == (
        "I'm [PER] ([EMAIL], [PHONE]).\n\n"
        "[PER] will pay $1,200.50 on 2024-01-15 with [CARD]. See [PER]_notes.txt"
    )
    assert ("PHONE", "+44 20 7946 0958") in found(result)
    assert (tag(text).redacted, tag(" \n", redact=True).redacted) == (None, " \n")


def test_a_tagger_of_every_word_cannot_redact(tmp_path):
    tiny.write(tmp_path, "bert", TokenClassifier, id2label={0: "NOUN", 1: "VERB"})
    with pytest.raises(crosshead.CrossheadError, match="tags every word"):
        crosshead.load(tmp_path, redact=True)


def test_redaction_in_the_command(tag, command, monkeypatch):
    def load(redact=None, **options):
        monkeypatch.setitem(tag.defaults, "redact", bool(redact))
        return tag

    def added(*flags):
        assert command("tag", "--input", "in.csv", "--output", "out.csv", *flags)[0] == 0
        return [row[2:] for row in csv.reader(Path("out.csv").read_text().splitlines())]

    monkeypatch.setattr(crosshead, "load", load)
    lines = b"Ada lived in London.\n\nFine.\n"
    assert command("tag", "--redact", stdin=lines)[1] == "[PER] lived in [LOC].\n\nFine.\n"
    Path("in.csv").write_text("id,text\n1,\n2,Ada lived in London.\n")
    notes = ["predicted_truncated", "predicted_warnings"]
    assert added()[0] == ["predicted_entities", *notes]
    header, empty, full = added("--redact")
    assert (header, empty[0], full[0]) == (
        ["predicted_redacted", *notes],
        "",
        "[PER] lived in [LOC].",
    )


def test_redaction_over_http(tag):
    def reply(**parameters):
        body = {"inputs": "Ada lived in London.", "parameters": parameters}
        exchange = TokenClassification(json.dumps(body), tag, Limits())
        return exchange.reply(tag(exchange.inputs, **exchange.options))

    assert reply(redact=True) == {"redacted": "[PER] lived in [LOC].", "entities": reply()}
    with pytest.raises(RequestError, match="ignore_labels"):
        reply(redact=True, ignore_labels=["LOC"])
