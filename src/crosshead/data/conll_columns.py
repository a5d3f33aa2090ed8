"""Finds the tags among the columns of a tagging corpus."""

import re
from collections.abc import Sequence
from itertools import chain

from ..text.entities import OUTSIDE

Columns = Sequence[Sequence[str]]  # of one sentence
ENTITY_TAG = re.compile(r"O|[BIESLU][-_].+")
PHRASES = {"NP", "VP", "PP", "NC", "VC", "PC"}  # CoNLL-2003's chunks, in English and German
PLACEHOLDERS = {"-", "_"}


def tags_column(sentences: Sequence[Columns], numbered: bool) -> int | None:
    """The index of the tags' column, or None if it is in doubt. It is the last, unless that one
    holds notes, or entities that lie within another column's."""
    columns = [list(chain(*parts)) for parts in zip(*sentences, strict=True)]
    last = len(columns) - 1
    others = [index for index in range(1 + numbered, last) if holds_entities(columns[index])]
    if not others:
        return last
    if not all(map(ENTITY_TAG.fullmatch, columns[last])):
        return others[0] if holds_notes([one[last] for one in sentences]) else last
    outer, inner = (
        {place for place, tag in enumerate(columns[index]) if tag != OUTSIDE}
        for index in (others[0], last)
    )
    covers_all = inner and len(outer) > 0.8 * len(columns[last])  # as phrases do, and no entities
    if not outer or covers_all or 2 * len(inner) > len(outer):
        return last
    if 10 * len(inner - outer) <= len(inner):
        return others[0]
    return None if numbered else last


def holds_entities(tags: Sequence[str]) -> bool:
    return all(map(ENTITY_TAG.fullmatch, tags)) and PHRASES.isdisjoint(tag[2:] for tag in tags)


def holds_notes(sentences: Sequence[Sequence[str]]) -> bool:
    """Whether a column is often blank, or the same throughout each sentence, as an annotator is."""
    cells = list(chain(*sentences))
    blank = 4 * sum(cell in PLACEHOLDERS for cell in cells) >= len(cells)
    return blank or all(len(set(sentence)) == 1 for sentence in sentences)
