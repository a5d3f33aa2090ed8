"""Other ways to put a sentence to a model, which often bring one that invents back on topic."""

import re
from collections.abc import Sequence
from typing import NamedTuple

QUOTES = '"“”„«»「」'
BLANK = " \xa0\u202f"


class Framing(NamedTuple):
    before: str
    after: str
    written: str  # a regular expression for what `before` becomes in a translation
    language: str | None = None  # of the sources that it suits, if not all

    def unframed(self, source: str, translation: str) -> str | None:
        """The translation of the source alone, or None if the frame's own cannot be told."""
        if not (frame := re.match(self.written, translation)):
            return None
        text = translation[frame.end() :].strip(BLANK)
        if self.after:
            text = re.sub(rf"^[{QUOTES}][{BLANK}]?", "", text)
            quotes = sum(map(text.count, QUOTES))
            if quotes > sum(map(source.count, QUOTES)):
                text = re.sub(rf"([.!?]?)[{BLANK}]?[{QUOTES}]([.!?]?)$", closing_mark, text)
        if not re.search(r"[.!?。]\W*$", source):
            text = text.removesuffix(".")
        return (capitalised(text) if source[:1].isupper() else text) or None


def closing_mark(found: re.Match[str]) -> str:
    return found[1] or found[2]


FRAMINGS = (  # those that bring t5-small back most often come first
    Framing('He said: "', '"', r"[^:：]{2,25}[:：]", "en"),
    Framing("“", "”", ""),
    Framing("Mr President, ", "", r"[^,，、]{4,30}[,，、]", "en"),
    Framing("(a) ", "", r"\(?a\)"),
    Framing("- ", "", r"[-–—]?"),
)


def capitalised(text: str) -> str:
    """With a capital first, and the rest as it is."""
    return text[:1].upper() + text[1:]


def agreement(text: str, others: Sequence[str]) -> float:
    """From 0 to 1, how much a text's runs of four characters are those of the others."""
    own, *rest = ({one[at : at + 4] for at in range(len(one))} for one in (text, *others))
    return sum(len(own & one) / max(len(own | one), 1) for one in rest) / max(len(rest), 1)
