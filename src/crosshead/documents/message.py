"""One of a program's messages, from a .po or JSON file. Its line breaks and margins stay."""

import re
from collections.abc import Callable, Iterable

from .passage import Passage, Piece
from .sharing import shared

# A line of four words or more that stops in mid-sentence, before one that begins in lower case.
WRAPPED = re.compile(r"\s*(?:\S+ +){3,}\S*[\w,]( ?)")


class MessageText:
    """A text whose passages are its lines, with hard-wrapped lines joined."""

    def __init__(
        self, text: str, place: str, pieces: Callable[[str], Iterable[Piece]] = lambda text: [text]
    ) -> None:
        self._groups: list[list[str]] = []
        for line in text.split("\n"):
            if self._groups and line[:1].islower() and WRAPPED.fullmatch(self._groups[-1][-1]):
                self._groups[-1].append(line)
            else:
                self._groups.append([line])
        texts = (" ".join([*map(str.rstrip, lines[:-1]), lines[-1]]) for lines in self._groups)
        self.passages = [Passage(pieces(text), place) for text in texts]

    @property
    def changed(self) -> bool:
        """Whether any of it has been translated."""
        return any(passage.changed for passage in self.passages)

    def translation(self) -> str:
        """The translation, on as many lines as the message had."""
        return "\n".join(map(rewrapped, self.passages, self._groups))


def rewrapped(passage: Passage, lines: list[str]) -> str:
    if not passage.changed:
        return "\n".join(lines)
    text = passage.translation
    if len(lines) > 1:
        parts = filter(None, shared(text.strip(), [len(line) for line in lines]))
        text = text.replace(text.strip(), "\n".join(parts), 1)
    return "".join(one if isinstance(one, str) else one.source for one in passage.pieces(text))
