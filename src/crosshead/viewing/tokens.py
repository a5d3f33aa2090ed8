"""Tokens as people read them, and the words that they make up."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import CrossheadError
from ..text.spellings import BYTES
from ..text.tokenizer import Tokenizer
from ..text.words import continues

UNSEEN = str.maketrans({"\n": "↵", "\t": "⇥", "\r": "␍", " ": "␣"})


class Token(NamedTuple):
    id: int
    text: str  # with a space before it if it begins a word
    special: bool = False

    @property
    def name(self) -> str:
        shown = (self.text.strip(" ") or self.text or "∅").translate(UNSEEN)
        return "".join(one if one.isprintable() else f"U+{ord(one):04X}" for one in shown)


class Word(NamedTuple):
    text: str
    rows: list[int]


class Names:
    """Names tokens from a tokenizer, from a user's list or mapping, or else by their ids."""

    def __init__(self, vocabulary: Tokenizer | Sequence[str] | Mapping[str, int] | None) -> None:
        self.tokenizer = vocabulary if isinstance(vocabulary, Tokenizer) else None
        known = vocabulary.vocabulary() if isinstance(vocabulary, Tokenizer) else vocabulary or ()
        if not isinstance(known, Mapping | Sequence):
            raise CrossheadError(
                "vocabulary is a tokenizer, a list of tokens or a dict of their ids."
            )
        known = known if isinstance(known, Mapping) else {str(x): at for at, x in enumerate(known)}
        self._ids = known
        self._spellings = {number: str(spelling) for spelling, number in self._ids.items()}
        self._marks_joins = "##s" in self._ids

    def token(self, number: int) -> Token:
        spelling, tokenizer = self._spellings.get(number, str(number)), self.tokenizer
        if tokenizer is None:
            return Token(number, f" {spelling}")
        decoded = tokenizer.decode([number])
        if not decoded and spelling.strip("▁"):
            return Token(number, spelling, special=True)
        if tokenizer.keeps_spaces:  # its spelling is of bytes
            if "\ufffd" in decoded:  # only a part of a character
                spelled = spelling.translate(BYTES).encode("latin-1", "replace")
                decoded = spelled.decode("utf-8", "backslashreplace")
            return Token(number, decoded)
        joined = spelling.startswith("##") or not self._marks_joins
        return Token(number, spelling.replace("▁", " ") if joined else f" {spelling}")

    def ids(self, tokens: Any) -> list[int]:
        """The ids of given ids or token names. A string is split into its words or its letters."""
        if isinstance(tokens, str):
            words = tokens.split()
            as_words = " " in tokens or all(word in self._ids for word in words)
            tokens = words if as_words else [*tokens]
        if hasattr(tokens, "tolist"):
            tokens = tokens.tolist()
            tokens = tokens[0] if len(tokens) == 1 and isinstance(tokens[0], list) else tokens
        if not (isinstance(tokens, Sequence) and all(isinstance(x, int | str) for x in tokens)):
            raise CrossheadError("Give one input: a text, a list of tokens or a row of ids.")
        for one in tokens:
            if isinstance(one, str) and one not in self._ids:
                cure = "Pass vocabulary= with a tokenizer, or all tokens in the order of their ids."
                cure = "The vocabulary lacks it." if self._ids else cure
                raise CrossheadError(f"The token {one!r} has no id. {cure}")
        return [self._ids[one] if isinstance(one, str) else one for one in tokens]


def words(tokens: Sequence[Token], first: int = 0) -> list[Word]:
    """Group the tokens from `first` on into words. Special tokens belong to no word."""
    found: list[Word] = []
    for row, token in list(enumerate(tokens))[first:]:
        if token.special:
            continue
        piece, last = token.text.removeprefix("##"), found[-1].text if found else ""
        joins = not last.strip() or (piece and continues(last + piece, len(last), len(last)))
        if found and joins:
            found[-1] = Word(last + piece, [*found[-1].rows, row])
        else:
            found.append(Word(piece, [row]))
    return [Word(word.text.strip(), word.rows) for word in found if word.text.strip()]
