"""Reads a glossary: a table whose first column holds terms, and its second their translations."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..errors import CrossheadError
from ..options import File
from ..text.glossary import MAX_TERMS, Glossary
from ..text.languages import KNOWN
from .column_names import plain
from .reading import open_table

TERM = {"term", "terms", "source", "src", "source term", "original", "word", "phrase", "from"}
TRANSLATION = {"translation", "translations", "target", "tgt", "target term", "translated", "to"}


def glossary_of(given: File | Mapping[str, str] | None) -> Glossary:
    """The glossary in a file or a dictionary."""
    is_file = isinstance(given, str | os.PathLike)
    return Glossary(read_terms(Path(given)) if is_file else given or {})  # type: ignore[arg-type]


def is_heading(cell: str) -> bool:
    name = plain(cell)
    return name in TERM | TRANSLATION or name.partition(" ")[0] in KNOWN


def read_terms(path: Path) -> dict[str, str]:
    """Any row is a pair of words, so only known headings tell a header from the first term."""
    table = open_table(path, default_format="tsv", header=False)
    terms: dict[str, str] = {}
    filled = [column for column in table.columns if table.sampled(column)][:2]
    rows = ((row, [table.text(row, column).strip() for column in filled]) for row in table.rows)
    has_header = False
    for row, cells in rows:
        if len(cells) == 2 and all(map(is_heading, cells)) and not (terms or has_header):
            has_header = True
            if plain(cells[0]) in TRANSLATION or plain(cells[1]) in TERM:
                filled.reverse()  # for the rows still to come
        elif len(cells) == 2 and all(cells):
            if terms.setdefault(*cells) != cells[1]:
                raise CrossheadError(
                    f"{table.place(row.number)}: {cells[0]!r} has the translation "
                    f"{terms[cells[0]]!r} already. Keep one."
                )
        elif any(cells) and (terms or has_header):  # above those, it is a title
            raise CrossheadError(
                f"{table.place(row.number)}: a term or its translation is missing. To leave a "
                "term as it is, write it in both columns."
            )
        if len(terms) > MAX_TERMS:
            break
    if not terms:
        raise CrossheadError(
            f"{path} has no terms. A glossary has two columns: the term, and its translation."
        )
    return terms
