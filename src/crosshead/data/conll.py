"""Tagging corpora: a word on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from statistics import mode

from ..errors import CrossheadError
from .conll_columns import tags_column
from .header import names_columns
from .table import Row, Table, peek
from .text_file import name_of

MAX_WORDS = 1_000_000  # in one sentence
CONLLU_COLUMNS = 10
WORD_NUMBER = re.compile(r"\d+([-.]\d+)?")  # in CoNLL-U, 1-2 is a contraction and 8.1 unspoken


def read_conll(path: Path, source: Iterable[str]) -> Table:
    """A row for each sentence, with its `text`, `tokens` and `tags`."""
    sample, lines = peek(map(cells_of, source))
    words = [cells for cells in sample if cells and cells[0][0] != "#"]
    width = max(mode(map(len, words)), 2) if words else 2
    numbered = width > 2 and all(WORD_NUMBER.fullmatch(cells[0]) for cells in words)
    first, every = peek(sentences(path, lines, width, numbered))
    tags = tags_column([columns for _, columns in first], numbered)
    rows = (Row(start, sentence(columns, numbered, tags)) for start, columns in every)
    return Table(path, "conll", [], rows)


def is_conll(sample: Sequence[str]) -> bool:
    """Whether the first lines of a TSV file have a word each, with blank lines and no header."""
    lines = [line.strip() for line in sample if not line.startswith("#")]
    filled = list(filter(None, lines))
    if not filled or names_columns(filled[0]) or "" not in lines[lines.index(filled[0]) :]:
        return False
    return all("\t" in line and " " not in line for line in filled)


def cells_of(line: str) -> list[str]:
    """Split a line at tabs and spaces only, since other kinds of space occur as words."""
    line = line.strip(" \t\r\n")
    cells = re.split(r" *\t[ \t]*" if "\t" in line else " +", line)
    return cells if line and cells[0] != "-DOCSTART-" else []


def sentences(
    path: Path, lines: Iterable[list[str]], width: int, numbered: bool
) -> Iterator[tuple[int, list[list[str]]]]:
    """Each sentence's first line, and its columns."""
    gathered: list[list[str]] = []
    start = 0
    for number, cells in enumerate(chain(lines, [[]]), start=1):
        if not cells:
            if gathered:
                yield start, [list(column) for column in zip(*gathered, strict=True)]
            gathered = []
            continue
        # "#" also occurs as a word, and then the line has the usual columns and ends in a tag.
        ends_in_tag = not cells[-1].islower() and "=" not in cells
        tagged = len(cells) == width and not numbered and ends_in_tag
        if cells[0][0] == "#" and not tagged:
            continue
        if len(cells) != width or len(gathered) == MAX_WORDS:
            raise CrossheadError(
                f"{name_of(path)}, line {number}: {len(cells)} columns, where {width} belong. Give "
                "each word a line with its tag, and end each sentence with a blank line."
            )
        if not numbered or cells[0].isdecimal():
            start = start if gathered else number
            gathered.append(cells)


def sentence(columns: list[list[str]], numbered: bool, tags: int | None) -> dict[str, object]:
    cells: dict[str, object] = {"text": " ".join(columns[numbered]), "tokens": columns[numbered]}
    if numbered and len(columns) == CONLLU_COLUMNS:
        return cells | {"upos": columns[3], "xpos": columns[4]}
    if tags is not None:
        cells["tags"] = columns[tags]
    stop = len(columns) - (tags == len(columns) - 1)
    return cells | {str(at + 1): columns[at] for at in range(1 + numbered, stop)}
