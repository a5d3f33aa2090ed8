"""Tagging corpora: a word on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ..errors import CrossheadError
from .table import Row, Table
from .text_file import name_of, read_lines

MAX_WORDS = 1_000_000  # in one sentence
CONLLU_COLUMNS = 10


def read_conll(path: Path, encoding: str | None) -> Table:
    return Table(path, "conll", [], sentences(path, encoding))


def sentences(path: Path, encoding: str | None) -> Iterator[Row]:
    lines: list[list[str]] = []
    start = width = 0
    for number, line in enumerate(chain(read_lines(path, encoding), [""]), start=1):
        # Only tabs and spaces divide: other kinds of space occur as words.
        line = line.strip(" \t\r\n")
        cells = re.split(r" *\t[ \t]*" if "\t" in line else " +", line)
        if not line or cells[0] == "-DOCSTART-":
            if lines:
                yield Row(start, sentence(lines))
            lines = []
            continue
        # "#" also occurs as a word, and then the line has the usual columns and ends in a tag.
        tagged = len(cells) == (width or len(cells)) and cells[-1][0].isupper() and "=" not in line
        if line[0] == "#" and "\t" not in line and not (tagged and width != CONLLU_COLUMNS):
            continue
        width = width or len(cells)
        if len(cells) != width or width < 2 or len(lines) == MAX_WORDS:
            raise CrossheadError(
                f"{name_of(path)}, line {number}: {len(cells)} columns, where "
                f"{max(width, 2)} belong. Give each word a line with its tag, and end each "
                "sentence with a blank line."
            )
        # In CoNLL-U, ids such as 1-2 and 8.1 mark contractions and unspoken words.
        if width != CONLLU_COLUMNS or not re.fullmatch(r"\d+[-.]\d+", cells[0]):
            start = start if lines else number
            lines.append(cells)


def sentence(lines: list[list[str]]) -> dict[str, object]:
    columns = [list(column) for column in zip(*lines, strict=True)]
    numbered = len(columns) > 2 and columns[0] == [str(n + 1) for n in range(len(lines))]
    words = columns[numbered and (len(lines) > 1 or len(columns) == CONLLU_COLUMNS)]
    cells: dict[str, object] = {"text": " ".join(words), "tokens": words}
    if numbered and len(columns) == CONLLU_COLUMNS:
        return cells | {"upos": columns[3], "xpos": columns[4]}
    others = {str(position + 1): columns[position] for position in range(1, len(columns) - 1)}
    return cells | {"tags": columns[-1]} | others
