"""A program's messages in JSON, nested or flat. Only its strings are written anew."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from ..data.json_records import decode
from .document import Edit, TextDocument
from .message import MessageText
from .passage import Kind, Mark, Piece, marked

MAX_DEPTH = 100
TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[][{}\n]')
ICU = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
REFERENCE = re.compile(r"(\$t\([^()]*\)|@(?:\.\w+)?:[\w.]*\w|\$\w+\$)")  # i18next, Vue and Chrome
# A path, a colour, a file's name or an identifier.
NOT_PROSE = re.compile(r"[/#][\w./#-]*|[\w-]+(?:\.[\w-]{2,})+|[a-z]+(?:_[a-z0-9]+)+", re.ASCII)


class JsonMessages(TextDocument):
    """Translates every string but the keys, and what lies under a key that begins with @ or $."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path, encoding)
        decode(self.source, self.name, 1)
        self._messages: list[tuple[int, int, MessageText]] = []
        line, in_metadata = 1, [False]  # for each level of nesting, as of its latest key
        for token in TOKEN.finditer(self.source):
            if token[0] in "[{":
                in_metadata.append(in_metadata[-1])
                if len(in_metadata) > MAX_DEPTH + 1:
                    raise self.fault(line, f"nested more than {MAX_DEPTH} deep. Flatten it.")
            elif token[0] in "]}":
                in_metadata.pop()
            elif token[2]:
                in_metadata[-1] = in_metadata[-2] or token[1][1] in "@$"
            elif token[1] and not in_metadata[-1]:
                self._add(token, f"line {line}")
            line += token[0].count("\n")

    def _add(self, token: re.Match[str], place: str) -> None:
        text = json.loads(token[1])
        if NOT_PROSE.fullmatch(text):
            return
        # An ICU message may span lines, which `MessageText` would take apart.
        is_whole = ICU.search(text) and "\n" in text
        message = MessageText("" if is_whole else text, place, pieces_of)
        if ICU.search(text):
            message.passages[0].doubt("An ICU plural or select stays as it is. Translate it.")
        self._messages.append((*token.span(), message))
        self.passages += message.passages

    def edits(self) -> Iterator[Edit]:
        for start, end, message in self._messages:
            if message.changed:
                text = json.dumps(message.translation(), ensure_ascii=False)
                yield Edit(start, end, text.encode(errors="backslashreplace").decode())


def pieces_of(text: str) -> Iterator[Piece]:
    """The text, with a mark for each ICU plural or select and each reference to another message."""
    at = 0
    while found := ICU.search(text, at):
        yield from marked(text[at : found.start()], REFERENCE, Kind.WORD)
        at, depth = found.end(), 1
        while depth and at < len(text):
            depth += (text[at] == "{") - (text[at] == "}")
            at += 1
        yield Mark(Kind.WORD, text[found.start() : at])
    yield from marked(text[at:], REFERENCE, Kind.WORD)
