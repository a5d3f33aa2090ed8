import pytest
import transformers

import crosshead
from crosshead.nn import TokenClassifier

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
