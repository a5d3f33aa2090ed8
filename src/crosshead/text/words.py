"""Groups tokens into whole words, in the same way for every tokenizer."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

# Scripts written without spaces, where nothing in the text marks the end of a word:
# Thai and Lao, Myanmar, Khmer, kana, and Chinese characters.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)


class Word(NamedTuple):
    start: int  # in code points
    end: int
    token: int  # the index of its first token


@dataclass(frozen=True)
class Marked:
    """A text whose words are already marked out, as in a tagging corpus."""

    text: str
    bounds: Sequence[tuple[int, int]]


def words_of(text: str, spans: Sequence[tuple[int, int]]) -> list[Word]:
    """Group tokens into words. Punctuation stands alone, and white space belongs to no word."""
    words: list[Word] = []
    for token, (start, end) in enumerate(spans):
        piece = text[start:end]
        start, end = end - len(piece.lstrip()), start + len(piece.rstrip())
        if start >= end:
            continue
        # Normalisers drop accents that are written apart from their letter.
        while end < len(text) and unicodedata.category(text[end])[0] == "M":
            end += 1
        if words and continues(text, words[-1].end, start):
            words[-1] = words[-1]._replace(end=max(end, words[-1].end))
        else:
            words.append(Word(start, end, token))
    return words


def continues(text: str, end: int, start: int) -> bool:
    """Whether a token at `start` goes on with the word that so far reaches `end`."""
    if start < end:  # another byte of the same character
        return True
    joint = text[end - 1 : start + 1]  # with anything that the tokenizer dropped in between
    kinds = map(unicodedata.category, joint)
    return all(kind[0] in "LMN" or kind == "Cf" for kind in kinds) and not UNSPACED.search(joint)


def given_words(bounds: Sequence[tuple[int, int]], spans: Sequence[tuple[int, int]]) -> list[Word]:
    """Match given word boundaries to tokens. A word that yields no token is left out."""
    words: list[Word] = []
    token = 0
    for start, end in bounds:
        while token < len(spans) and spans[token][1] <= start:
            token += 1
        if token == len(spans) or spans[token][0] >= end:
            continue
        if words and words[-1].token == token and words[-1].end == start:
            words[-1] = words[-1]._replace(end=end)  # a token has one tag, as in Chinese
        else:
            words.append(Word(start, end, token))
    return words
