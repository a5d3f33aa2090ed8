"""A paragraph as the translator sees it: prose, with numbered tags in place of its markup."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from itertools import count, groupby
from typing import NamedTuple

from ..text.placeholders import has_letters, respaced

STAND_IN = re.compile(r"(</?\d+/?>|\{\d+\})")


class Kind(Enum):
    """What a mark is to the sentence. The value is the form of its stand-in."""

    OPEN = "<{}>"
    CLOSE = "</{}>"
    EMPTY = "<{}/>"
    BREAK = "<{}/>\n"  # the line feed ends a sentence
    WORD = "{{{}}}"  # such as code: a part of the sentence, so it may move


class Mark(NamedTuple):
    """Markup within a paragraph, which comes back as it was."""

    kind: Kind
    source: str = ""


Piece = str | Mark


class Passage:
    """One input of the translator.

    text: What to translate.
    place: Where it is in its document, such as "line 12".
    translation: The same as `text`, until `accept` takes another.
    """

    def __init__(self, pieces: Iterable[Piece], place: str) -> None:
        self.place, self.needs_review = place, False
        self.warnings: list[str] = []
        self._marks: dict[str, Mark] = {}
        own = joined(pieces)
        self.has_prose = any(isinstance(piece, str) and has_letters(piece) for piece in own)
        self.text = self.translation = "".join(self._with_stand_ins(own))

    def _with_stand_ins(self, pieces: Sequence[Piece]) -> Iterator[str]:
        prose = "".join(piece for piece in pieces if isinstance(piece, str))
        taken = {found.strip("</>{}") for found in STAND_IN.findall(prose)}
        numbers = (number for number in count(1) if str(number) not in taken)
        opened: list[int] = []
        for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
            if isinstance(piece, str):
                yield piece
                continue
            number = opened.pop() if piece.kind is Kind.CLOSE and opened else next(numbers)
            if piece.kind is Kind.OPEN:
                opened.append(number)
            stand_in = piece.kind.value.format(number)
            self._marks[stand_in.rstrip()] = piece
            goes_on = isinstance(following, str) and following.lstrip()[:1].islower()
            yield stand_in.rstrip() if goes_on else stand_in

    @property
    def changed(self) -> bool:
        """Whether the translation differs. If not, the document keeps its own spelling."""
        return self.translation != self.text

    def accept(self, translation: str) -> None:
        """Take a translation, unless it would damage the document."""
        found = [one for one in STAND_IN.findall(translation) if one in self._marks]
        tags = [one for one in self._marks if one[0] == "<"]
        intact = sorted(found) == sorted(self._marks) and tags == [x for x in found if x[0] == "<"]
        if intact and translation.strip():
            self.translation = respaced(self.text, translation.strip())
        else:
            self.doubt("The translation lost its text or its markup, so the original stays.")

    def doubt(self, warning: str) -> None:
        """Ask for a review."""
        self.needs_review = True
        self.warnings.append(warning)

    def pieces(self, part: str | None = None) -> list[Piece]:
        """The translation, or a part of it, as text, mark, text and so on. A text may be empty."""
        pieces: list[Piece] = []
        text: list[str] = []
        for one in [*STAND_IN.split(self.translation if part is None else part), None]:
            if one is not None and one not in self._marks:
                text.append(one)
                continue
            after_break = pieces and isinstance(pieces[-1], Mark) and pieces[-1].kind is Kind.BREAK
            pieces.append("".join(text).removeprefix("\n" if after_break else ""))
            pieces += [self._marks[one]] if one else []
            text = []
        return pieces


def joined(pieces: Iterable[Piece]) -> list[Piece]:
    """Join neighbouring texts, and make one word of a word and the tags round it."""
    result: list[Piece] = []
    for is_text, group in groupby(filter(None, pieces), lambda piece: isinstance(piece, str)):
        if is_text:
            result.append("".join(map(str, group)))
            continue
        for mark in group:
            result.append(mark)
            last = [one for one in result[-3:] if isinstance(one, Mark)]
            if [one.kind for one in last] == [Kind.OPEN, Kind.WORD, Kind.CLOSE]:
                result[-3:] = [Mark(Kind.WORD, "".join(one.source for one in last))]
    return result


def marked(text: str, pattern: re.Pattern[str], kind: Kind) -> list[Piece]:
    """The text, with a mark for each match of a pattern that is one group."""
    return [Mark(kind, part) if at % 2 else part for at, part in enumerate(pattern.split(text))]
