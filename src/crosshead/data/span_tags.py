"""Turns the spans of a text into a tag for each of its words."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

from ..errors import CrossheadError
from ..text.entities import OUTSIDE
from ..text.words import words_of
from .spans import Span

Bounds = Sequence[tuple[int, int]]
PIECE = re.compile(r"[A-Za-z0-9]+|\S")
ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# A tool that runs in a browser may count an emoji twice, or a Windows line break once.
CODE_POINTS, UTF_16, ONE_BREAK = "code points", "UTF-16 units", "single line breaks"


def word_bounds(text: str) -> list[tuple[int, int]]:
    """The words that the tagger sees in raw text, as finely as any tokenizer divides them."""
    pieces = (found.span() for found in PIECE.finditer(text))
    visible = [one for one in pieces if unicodedata.category(text[one[0]]) not in ("Cc", "Cf")]
    return [(word.start, word.end) for word in words_of(text, visible)]


def countings(text: str) -> dict[str, Sequence[int]]:
    """Each way to count that makes a difference in this text, as the place of every offset."""
    places = range(len(text) + 1)
    found: dict[str, Sequence[int]] = {CODE_POINTS: places}
    if ASTRAL.search(text):
        found[UTF_16] = [at for at in places for _ in range(1 + (text[at : at + 1] > "\uffff"))]
    if "\r\n" in text:
        found[ONE_BREAK] = [at for at in places if not at or text[at - 1 : at + 1] != "\r\n"]
    return found


def readings(text: str, bounds: Bounds, spans: Sequence[Span]) -> dict[str, list[str]]:
    """The words' tags, by each way to count under which the spans fit. Raises if there is none."""
    found, faults = {}, []
    for counting, places in countings(text).items():
        try:
            found[counting] = tags_of(text, bounds, [placed(text, places, one) for one in spans])
        except CrossheadError as fault:
            faults.append(fault)
    if not found:
        raise faults[0]
    return found


def placed(text: str, places: Sequence[int], span: Span) -> Span:
    """The span in code points, with its text."""
    if not span.start < span.end < len(places):
        raise CrossheadError(
            f"the {span.label} span from {span.start} to {span.end} does not lie in the text, "
            f"which has {len(text):,} characters. Mend its offsets."
        )
    start, end = places[span.start], places[span.end]
    if span.quoted and squeezed(span.quoted) != squeezed(text[start:end]):
        raise CrossheadError(
            f"the {span.label} span says {span.quoted[:40]!r}, but from {span.start} to {span.end} "
            f"the text has {text[start:end][:40]!r}. Mend its offsets."
        )
    return Span(start, end, span.label, text[start:end][:40])


def squeezed(text: str) -> str:
    return re.sub(r"\s|\\[nr]", "", text)  # Label Studio escapes the line breaks that it quotes


def tags_of(text: str, bounds: Bounds, spans: Sequence[Span]) -> list[str]:
    """IOB2 tags. White space at a span's ends is in no word, and so makes no difference."""
    entities = {}
    for span in spans:
        first = bisect_right(bounds, span.start, key=itemgetter(1))
        stop = bisect_left(bounds, span.end, key=itemgetter(0))
        if first >= stop:
            raise CrossheadError(
                f"the {span.label} span from {span.start} to {span.end} holds no word. Remove it."
            )
        for start, end in (bounds[first], bounds[stop - 1]):
            if start < span.start or end > span.end:
                raise CrossheadError(
                    f"the {span.label} span {span.quoted!r} cuts the word "
                    f"{text[start:end][:40]!r}. A word has one tag, so mark all of it or none."
                )
        entities[first, stop, span.label] = span.quoted
    for before, after in pairwise(sorted(entities)):
        if after[0] < before[1]:
            raise CrossheadError(
                f"the {before[2]} span {entities[before]!r} overlaps the {after[2]} span "
                f"{entities[after]!r}. A word has one tag, so keep one of them."
            )
    tags = [OUTSIDE] * len(bounds)
    for first, stop, label in entities:
        tags[first:stop] = [f"B-{label}", *[f"I-{label}"] * (stop - first - 1)]
    return tags
