"""Guesses the capitals of a text that has none, or nothing else, from a cased vocabulary."""

import re
from functools import lru_cache

from .tokenizer import Tokenizer

# Addresses and file names are in small letters however their writer treats names.
ADDRESS = r"(?<!\S)(?=\S*?(?:@|://|\w\w\.\w\w))\S+"
WORD = re.compile(rf"(?P<address>{ADDRESS})|[^\W\d_]+")
LONGEST_WORD = 40  # characters. Anything longer is no name.
LONGEST_ACRONYM = 5
# The capitals that a keyboard supplies by itself.
AUTOMATIC = re.compile(r"(?:^|(?<=[.!?]\s))\W{0,3}\w|\bI\b")


def is_all_capitals(text: str) -> bool:
    """Whether a text is in capitals, and is more than an acronym."""
    return text.isupper() and sum(map(str.isalpha, text)) > LONGEST_ACRONYM


def has_automatic_capitals(text: str) -> bool:
    """Whether only the first words of sentences have capitals, if any word has."""
    return AUTOMATIC.sub("", text).islower()


class Capitals:
    """A vocabulary lists its tokens from common to rare, so it knows each word's usual spelling."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._ids = lru_cache(maxsize=50_000)(lambda word: tokenizer.split(f" {word}").ids)
        self.matter = self._ids("Paris") != self._ids("paris")  # to this tokenizer

    def restored(self, text: str) -> str:
        """The text with each word in its usual spelling, and every character in its place."""

        def respelled(found: re.Match[str]) -> str:
            word, start, end = found[0], found.start(), found.end()
            is_ending = len(word) < 3 and start > 1 and text[start - 1] in "'’"  # as in he'll
            if is_ending or found["address"]:
                spelling = word.lower()
            elif len(word) == 1:
                is_capital = word in "iI" or text[end : end + 1] in (".", "&", "'", "’")
                spelling = word.upper() if is_capital or text[start - 1] == "&" else word.lower()
            else:
                spelling = self._usual(word)
            return spelling if len(spelling) == len(word) else word

        return WORD.sub(respelled, text)

    def has_small_name(self, text: str) -> bool:
        """Whether a word in small letters is one that the vocabulary has only with a capital."""
        return any(
            word.islower() and not self.is_common(word) and len(self._ids(word.capitalize())) == 1
            for word in (found[0] for found in WORD.finditer(text) if not found["address"])
            if 2 < len(word) <= LONGEST_WORD
        )

    def is_common(self, word: str) -> bool:
        """Whether the vocabulary has the whole word in small letters."""
        return len(self._ids(word.lower())) == 1

    def _usual(self, word: str) -> str:
        if len(word) > LONGEST_WORD:
            return word.lower()
        spellings = [word.lower(), word.capitalize(), word.upper()]
        if whole := [one for one in spellings if len(self._ids(one)) == 1]:
            return min(whole, key=self._ids)
        # A rare word is most often a name, unless it comes apart more easily in small letters.
        return min(spellings[1::-1], key=lambda one: len(self._ids(one)))
