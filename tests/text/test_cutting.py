"""Windows, words, sentences and placeholders lose nothing."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from crosshead.text.entities import group
from crosshead.text.placeholders import PLACEHOLDERS, Protected, interleave, kept_spans, respaced
from crosshead.text.sentences import passages, sentence_spans, short_spans
from crosshead.text.windows import windows
from crosshead.text.words import given_words, words_of

PARTS = ["Word", "two words", ". ", "! ", " ", "\n", "\r\n", "é😀", "<b>", "</b>", "{a. B}", "%s"]
texts = st.lists(st.sampled_from([*PARTS, "https://a.B/c. ", "`x. Y`", "XAX", "[1]"])).map("".join)


@settings(max_examples=300)
@given(st.integers(0, 300), st.integers(1, 40), st.none() | st.integers(0, 50))
def test_every_token_has_one_window_which_sees_round_it(count, size, overlap):
    found = windows(count, size, overlap)
    assert [token for window in found for token in window.owned] == list(range(count))
    margin = (size // 4 if overlap is None else min(overlap, size // 2)) // 2
    for read, owned in found:
        assert len(read) <= size
        assert 0 <= read.start <= max(owned.start - margin, 0)
        assert count >= read.stop >= min(owned.stop + margin, count)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["O", "B-A", "I-A", "E-A", "S-A", "B-B", "I-B"])))
def test_tags_group_as_in_seqeval(tags):
    assert [(label, words[0], words[-1]) for label, words in group(tags, True)] == get_entities(
        tags
    )


def test_plain_tags_stay_apart():
    assert group(["NOUN", "NOUN", "S"], False) == [
        ("NOUN", range(1)),
        ("NOUN", range(1, 2)),
        ("S", range(2, 3)),
    ]


def test_words_are_whole_whichever_way_they_were_cut():
    text = "Zoe\u0308 flew, 東京 😀"
    spans = [
        (0, 2),
        (2, 3),
        (4, 7),
        (7, 9),
        (9, 10),
        (10, 11),
        (11, 12),
        (12, 13),
        (14, 15),
        (14, 15),
    ]
    words = [text[word.start : word.end] for word in words_of(text, spans)]
    assert words == ["Zoe\u0308", "flew", ",", "東", "京", "😀"]


@settings(max_examples=200)
@given(texts, st.integers(2, 9))
def test_cuts_cover_the_text_and_spare_what_is_kept(translate, text, most):
    kept = kept_spans(text, [PLACEHOLDERS])
    for spans in (
        sentence_spans(text, "en", kept),
        short_spans(text, translate.tokenizer, most, kept),
    ):
        spans = list(spans)
        assert "".join(text[start:end] for start, end in spans) == text
        assert not [cut for _, cut in spans for start, end in kept if start < cut < end]


@given(
    st.lists(
        st.sampled_from(["A short one.", "Then a rather longer sentence follows.", "and " * 50])
    )
)
def test_passages_hold_every_word_and_fit(translate, sentences):
    found = passages(" ".join(sentences), translate.tokenizer, 30)
    assert " ".join(found).split() == " ".join(sentences).split()
    assert all(len(translate.tokenizer.split(passage).ids) <= 30 for passage in found)


@settings(max_examples=200)
@given(texts)
def test_a_model_that_copies_gives_back_the_sentence(text):
    sentence = Protected(text, kept_spans(text, [PLACEHOLDERS]))
    assert list(sentence.stand_ins())
    for stand_ins in sentence.stand_ins():
        restored = sentence.restore(sentence.hide(stand_ins), stand_ins)
        original = interleave(sentence.words, sentence.kept)
        assert sentence.before + respaced(original, restored) + sentence.after == text


@pytest.mark.parametrize("written", ["XAX and", "XAX XBX XBX", "XBX and XAX"])
def test_lost_repeated_or_swapped_formats_are_not_accepted(written):
    assert Protected("%s and %d", [(0, 2), (7, 9)]).restore(written, ["XAX", "XBX"]) is None


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Hi {name}, {{ user.id }} ${x} $HOME", ["{name}", "{{ user.id }}", "${x}", "$HOME"]),
        ("%(count)d of %1$s at %.2f, 50% off, 5%s", ["%(count)d", "%1$s", "%.2f"]),
        ('<a href="x">go</a> &amp; <br/>', ['<a href="x">', "</a>", "&amp;", "<br/>"]),
        (
            "<p hidden> <!-- a > b --> <code><b>x</b> y</code>",
            ["<p hidden>", "<!-- a > b -->", "<code><b>x</b> y</code>"],
        ),
        (
            "See [the page](a/b.md), ``a ` b`` or https://a.b。好。",
            ["[", "](a/b.md)", "``a ` b``", "https://a.b"],
        ),
        (
            "{n, plural, one {# file} other {{n} files}} left",
            ["{n, plural, one {# file} other {{n} files}}"],
        ),
        ("If a < b and c > d, or a<b and c>d, pay $5.", []),
        (
            "See (https://a.b/c?d=1), me@a.org or `x = 1`.",
            ["https://a.b/c?d=1", "me@a.org", "`x = 1`"],
        ),
    ],
)
def test_what_is_kept(text, kept):
    spans = kept_spans(text, [PLACEHOLDERS])
    assert [text[start:end] for start, end in spans] == kept
    assert all(first[1] < second[0] for first, second in pairwise(spans))


def test_given_words_that_share_a_token_are_one():
    assert given_words([(0, 1), (1, 2), (2, 3)], [(0, 2), (2, 3)]) == [(0, 2, 0), (2, 3, 1)]
