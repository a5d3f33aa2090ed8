"""Texts that look the same to a reader: blank ones, and accents written apart from their letter."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial

from ..errors import CrossheadError

MAX_CHARACTERS = 2_000_000  # in one text: a few long novels
# What shows nothing, though Unicode files it as a mark, a letter or a symbol: the grapheme joiner,
# Hangul's fillers, the empty Braille cell and the variation selectors.
INVISIBLE = {*"\u034f\u115f\u1160\u2800\u3164\uffa0", *map(chr, range(0xFE00, 0xFE10))}
# Sorting a letter's marks takes quadratic time, and no language has this many.
LONGEST_CLUSTER = 32
FIGURE = "0123456789+-−"
SCRIPTS = {"sup": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻", "sub": "₀₁₂₃₄₅₆₇₈₉₊₋₋"}

nfc = partial(unicodedata.normalize, "NFC")


def checked(text: object) -> str:
    """The same text, once it is certain to be one that a tokenizer can take."""
    if not isinstance(text, str):
        raise CrossheadError(f"A text must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise CrossheadError(
            f"A text of {len(text):,} characters is past the limit of {MAX_CHARACTERS:,}. "
            "Divide it into several."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise CrossheadError(
            f"Character {error.start + 1} is not valid Unicode. Decode the text with the encoding "
            "that it was written in."
        ) from error
    return text


def is_blank(text: str) -> bool:
    """Whether a text shows nothing: it is empty, or white space and characters of no width."""
    return all(
        one.isspace() or one in INVISIBLE or unicodedata.category(one) in ("Cc", "Cf")
        for one in text
    )


class Composed:
    """A `text` in Unicode's composed form (NFC), with the way back to the string that was given.

    Models learn from composed text, but macOS and many PDFs write é as an e and an accent.
    """

    def __init__(self, given: str) -> None:
        self.text = given
        # Each string's offset after every letter whose length changed. Between, both run level.
        self._given, self._own = [0], [0]
        if unicodedata.is_normalized("NFC", given):
            return
        parts, read, written = [], 0, 0
        for cluster in clusters(given):
            parts.append(part := nfc(cluster))
            read, written = read + len(cluster), written + len(part)
            if len(part) != len(cluster):
                self._given.append(read)
                self._own.append(written)
        self.text = "".join(parts)

    def given_offset(self, offset: int) -> int:
        """Where an offset into `text` lies in the string that was given."""
        return moved(offset, self._own, self._given)

    def own_offset(self, offset: int) -> int:
        """Where an offset into the string that was given lies in `text`."""
        return moved(offset, self._given, self._own)


def moved(offset: int, source: list[int], target: list[int]) -> int:
    at = bisect_right(source, offset) - 1
    level = target[at] + offset - source[at]
    return min(level, target[at + 1]) if at + 1 < len(target) else level


def clusters(text: str) -> Iterator[str]:
    """Cut a text into the smallest parts that can each be composed alone."""
    cluster = ""
    for one in text:
        joins = (
            not one.isascii()
            and len(cluster) < LONGEST_CLUSTER
            and (
                unicodedata.category(one)[0] == "M" or nfc(cluster + one) != nfc(cluster) + nfc(one)
            )
        )
        if not joins:
            yield cluster
            cluster = ""
        cluster += one
    yield cluster


def in_script(text: str, position: str) -> str:
    """A figure as it looks in a "sup" or a "sub", so that 10⁹ is not read as 109."""
    is_figure = position in SCRIPTS and set(text) <= set(FIGURE)
    return text.translate(str.maketrans(FIGURE, SCRIPTS[position])) if is_figure else text
