"""Tokens as people read them, and the words that they make up."""

import re
from collections.abc import Iterable, Mapping, Sequence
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
    continued: bool = False  # whether it is the rest of a stand-in, which an earlier token shows

    @property
    def name(self) -> str:
        shown = self.text.strip(" ") or ("…" if self.continued else self.text or "∅")
        shown = shown.translate(UNSEEN)
        return "".join(one if one.isprintable() else f"U+{ord(one):04X}" for one in shown)

    @property
    def piece(self) -> str:
        """The text that it adds, without BERT's mark for the rest of a word."""
        return self.text.removeprefix("##") if len(self.text) > 2 else self.text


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
        if number == tokenizer.special_id("unk"):  # which stands for a word of the user's
            return Token(number, f" {spelling}")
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


def words(tokens: Sequence[Token], rows: Iterable[int] | None = None) -> list[Word]:
    """Group the tokens of these rows, or of all, into words. Special ones belong to no word."""
    found: list[Word] = []
    for row in range(len(tokens)) if rows is None else rows:
        if (token := tokens[row]).special:
            continue
        piece, last = token.piece, found[-1].text if found else ""
        joins = token.continued or last == " "
        joins = joins or bool(piece and last and continues(last + piece, len(last), len(last)))
        if found and joins and found[-1].rows[-1] == row - 1:
            found[-1] = Word(last + piece, [*found[-1].rows, row])
        else:
            found.append(Word(piece, [row]))
    return [Word(word.text.strip(), word.rows) for word in found if word.text.strip()]


def source_words(tokens: Sequence[Token], rows: Iterable[int] | None = None) -> list[Word]:
    """The same without tokens that are only a space, on which a decoder parks its attention."""
    rows = range(len(tokens)) if rows is None else rows
    return words(tokens, (row for row in rows if tokens[row].text != " "))


def revealed(tokens: Sequence[Token], kept: Mapping[str, str]) -> list[Token]:
    """The same tokens, with the user's own text in place of each stand-in for it."""
    owners = [row for row, token in enumerate(tokens) for _ in token.piece]
    letters = [letter for token in tokens for letter in token.piece]
    names = sorted((name for name in kept if name != kept[name]), key=len, reverse=True)
    changed, continued = set[int](), set[int]()
    for found in re.finditer("|".join(map(re.escape, names)), "".join(letters)) if names else ():
        first, *rest = range(*found.span())
        letters[first : found.end()] = [kept[found[0]], *[""] * len(rest)]
        changed.add(owners[first])
        continued |= {owners[at] for at in rest} - {owners[first]}
    shown = list(tokens)
    for row in changed | continued:
        text = "".join(one for one, owner in zip(letters, owners, strict=True) if owner == row)
        shown[row] = tokens[row]._replace(text=text, continued=row in continued)
    return shown


def spelled(tokens: Sequence[Token]) -> str:
    return " ".join(token.name for token in tokens)
