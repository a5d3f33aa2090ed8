"""Terms whose translations the user has fixed."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..errors import OptionError
from .characters import nfc
from .framings import capitalised
from .placeholders import merged
from .sentences import Span, overlaps
from .words import UNSPACED

MAX_TERMS = 100_000
MAX_TERM_CHARACTERS = 200
PART = re.compile(rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})[\w\u0300-\u036f])+|\S")

Key = tuple[str, ...]


class Term(NamedTuple):
    start: int
    end: int
    translation: str


def parts_of(text: str) -> Key:
    """Words and signs, whatever the spaces between them."""
    return tuple(PART.findall(nfc(text).replace("’", "'")))


class Glossary:
    """A term matches whole words. In lower case it matches any case, and otherwise only its own."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        if len(entries) > MAX_TERMS:
            raise OptionError("{glossary} has more than {:,} terms. Divide it.", MAX_TERMS)
        self._terms: dict[Key, str] = {}
        self._lengths: dict[str, set[int]] = {}  # in parts, of the terms that begin with a word
        for entry in entries.items():
            for side in entry:
                if not isinstance(side, str) or not 0 < len(side.strip()) <= MAX_TERM_CHARACTERS:
                    raise OptionError(
                        "In {glossary}, terms and translations are text of 1 to {} characters, "
                        "unlike {!r:.80}.",
                        *(MAX_TERM_CHARACTERS, side),
                    )
            key = parts_of(entry[0])
            self._terms[key] = " ".join(entry[1].split())
            self._lengths.setdefault(key[0].lower(), set()).add(len(key))

    def applied(self, text: str, kept: list[Span]) -> tuple[str, list[Span], set[str]]:
        """The text with translations for the terms outside `kept`, the spans that must now stay as
        they are, and those translations."""
        found = [term for term in self.find(text) if not overlaps(kept, term.start, term.end)]
        if not found:
            return text, kept, set()
        parts, spans, done, length = list[str](), [], 0, 0
        for start, end, own in sorted([*found, *(Term(a, b, text[a:b]) for a, b in kept)]):
            parts += text[done:start], own
            length += start - done + len(own)
            spans.append((length - len(own), length))
            done = end
        return "".join([*parts, text[done:]]), merged(spans), {one.translation for one in found}

    def find(self, text: str) -> Iterator[Term]:
        """The terms in a text, in order. Of several that begin together, the longest counts."""
        parts, at = list(PART.finditer(text)) if self._terms else [], 0
        while at < len(parts):
            start, first = parts[at].start(), parts_of(parts[at][0])[0].lower()
            lengths = [one for one in self._lengths.get(first, ()) if at + one <= len(parts)]
            for length in sorted(lengths, reverse=True):
                end = parts[at + length - 1].end()
                if translation := self._translation(text[start:end]):
                    yield Term(start, end, translation)
                    at += length - 1
                    break
            at += 1

    def _translation(self, found: str) -> str | None:
        if "\n" in found:
            return None
        if exact := self._terms.get(parts_of(found)):
            return exact
        if not (plain := self._terms.get(parts_of(found.lower()))):
            return None
        return (
            plain.upper()
            if found.isupper()
            else capitalised(plain)
            if found[0].isupper()
            else plain
        )
