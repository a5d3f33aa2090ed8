"""fastText's lines: a text, with each of its labels as a word that begins with `__label__`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .header import names_columns
from .table import Row, Table

PREFIX = "__label__"
LABEL = re.compile(rf"(?<!\S){PREFIX}(\S+)\s*")
# Where a table's separator sets the label apart, the label is a cell like any other.
AMONG_WORDS = re.compile(rf"^ *{PREFIX}[^\s,;|]+ +\S|^[^\t]*[^\s,;|] +{PREFIX}[^\s,;|\"]+\s*$")
COMMENTS = re.compile(r"(?s)\s__comment__.*")  # doccano puts them after the text


def is_fasttext(sample: Sequence[str]) -> bool:
    """Whether the first lines of a file are fastText's, and not a table's."""
    filled = [line for line in sample if line.strip()]
    marked = any(AMONG_WORDS.match(line) for line in filled if PREFIX in line)
    return marked and (PREFIX in filled[0] or not names_columns(filled[0]))


def read_fasttext(path: Path, lines: Iterable[str]) -> Table:
    """A row for each line that is not blank, with its `text` and a list as its `label`."""
    filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
    rows = (Row(number, cells_of(COMMENTS.sub("", line))) for number, line in filled)
    return Table(path, "fasttext", ["text", "label"], rows)


def cells_of(line: str) -> dict[str, object]:
    labels = list(dict.fromkeys(LABEL.findall(line)))
    return {"text": LABEL.sub("", line).strip(), "label": labels or None}
