import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

import crosshead
from crosshead.text.characters import Composed, nfc
from crosshead.text.lines import blocks

# Accents in either order, Hangul's letters, a Tamil vowel in two parts, and signs that NFC changes.
TRICKY = st.text("ae é\u0301\u0323\u1112\u1161\u11ab\u0bc6\u0bbe\u212b\u095c\u0f73😀", max_size=12)


@settings(max_examples=200)
@given(st.lists(TRICKY, max_size=4))
def test_offsets_lead_back_to_the_same_words(words):
    text = "/".join(words)
    composed = Composed(text)
    assert composed.text == nfc(text)
    own, given = ([at for at, one in enumerate(x) if one == "/"] for x in (composed.text, text))
    assert list(map(composed.given_offset, [*own, len(composed.text)])) == [*given, len(text)]
    assert list(map(composed.own_offset, given)) == own


def test_classify_reads_decomposed_text_as_composed(tiny_classifier):
    classify, text = crosshead.load(tiny_classifier), "A café, naïve."
    assert classify(unicodedata.normalize("NFD", text)) == classify(text)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["Ab", "cd", "efg.", "- ", " ", "\n", "\r\n", "\t", "•", "\xa0"])))
def test_blocks_hold_every_word_once(parts):
    text = "".join(parts)
    kept = "".join(text[start:end] for start, end in blocks(text))
    assert list(filter(str.isalpha, kept)) == list(filter(str.isalpha, text))
