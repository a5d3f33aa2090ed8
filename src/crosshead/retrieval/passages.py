"""Cuts paragraphs into passages that an embedder reads whole."""

import re
from collections.abc import Iterable, Iterator

from ..errors import CrossheadError
from ..text.characters import is_blank
from ..text.sentences import passage_spans
from ..text.tokenizer import Tokenizer
from .sources import Stretch

LONGEST = 200  # tokens; one vector of a longer text blurs what it says
MAX_PASSAGES = 1_000_000  # all their vectors are held in memory


def cut(stretches: Iterable[Stretch], tokenizer: Tokenizer, room: int) -> list[Stretch]:
    """`room` is the most tokens that the model reads of a passage."""
    found: list[Stretch] = []
    for stretch in stretches:
        found += passages_of(stretch, tokenizer, min(room, LONGEST))
        if len(found) > MAX_PASSAGES:
            raise CrossheadError(
                f"There are over {MAX_PASSAGES:,} passages. Search a part of them."
            )
    return found


def passages_of(stretch: Stretch, tokenizer: Tokenizer, most: int) -> Iterator[Stretch]:
    text, place, counted = stretch.text, stretch.place, 0
    spans = [(0, len(text))]
    if len(text.encode(errors="replace")) > most and len(tokenizer.split(text).ids) > most:
        spans = passage_spans(re.sub(r"[\r\n]", " ", text), tokenizer, most)  # lines may be wrapped
    for start, end in spans:
        own = text[start:end].lstrip()
        start = end - len(own)
        if isinstance(place, int):
            place, counted = place + text.count("\n", counted, start), start
        if not is_blank(own):
            yield Stretch(own.rstrip(), stretch.source, stretch.start + start, place)
