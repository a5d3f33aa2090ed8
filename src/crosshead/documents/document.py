"""What every format gives: passages to translate, and then the document with their translations."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..data.reading import read_whole
from ..data.text_file import name_of
from ..errors import CrossheadError

if TYPE_CHECKING:
    from .passage import Passage


class Paragraph(NamedTuple):
    """A paragraph's text without its markup, and where it is, such as "page 3"."""

    text: str
    place: str


class Edit(NamedTuple):
    """Text to put in place of `source[start:end]`."""

    start: int
    end: int
    text: str


class Document(ABC):
    """A file that has been read and checked. Give each passage its translation, and write it."""

    def __init__(self, path: Path) -> None:
        self.name = name_of(path)
        self.passages: list[Passage] = []

    def set_language(self, target: str | None) -> None:  # noqa: B027
        """Learn the language of the translations, if the format records it."""

    @abstractmethod
    def write(self) -> bytes:
        """The whole file, with the translations that its passages have accepted."""


class TextDocument(Document):
    """A document that is written by editing its source, so that all else stays as it was."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path)
        source = read_whole(path, encoding)
        self._newline = found[0] if (found := re.search(r"\r\n?|\n", source)) else "\n"
        self.source = re.sub(r"\r\n?", "\n", source)

    @abstractmethod
    def edits(self) -> Iterable[Edit]:
        """The changes to the source. None overlaps another."""

    def write(self) -> bytes:
        parts: list[str] = []
        at = 0
        for start, end, text in sorted(self.edits(), key=lambda edit: edit[:2]):
            parts += self.source[at:start], text
            at = end
        return "".join([*parts, self.source[at:]]).replace("\n", self._newline).encode()

    def fault(self, line: int, problem: str) -> CrossheadError:
        """The error for something wrong on a line."""
        return CrossheadError(f"{self.name}, line {line}: {problem}")


def line_starts(source: str) -> list[int]:
    """The offset of each line."""
    return [0, *(found.end() for found in re.finditer("\n", source))]
