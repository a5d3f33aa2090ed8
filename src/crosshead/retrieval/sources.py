"""Reads what is to be searched as paragraphs, each with its place in its file."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..data.column_names import CONTEXT, TaskInputs
from ..data.columns import Inputs
from ..data.reading import FORMATS, open_table, read_whole
from ..data.text_file import name_of
from ..documents.formats import read_paragraphs
from ..documents.rows import files_in, readable_format
from ..errors import CrossheadError, OptionError, logger

AS_WRITTEN = (".md", ".markdown")  # markup does no harm, and offsets then hold for the file
BETWEEN_BLANK_LINES = re.compile(r"\S.*(?:\n[^\S\n]*\S.*)*")
# A long line that stops in mid-sentence goes on in the next, if that begins in lower case.
WRAPPED_LINES = re.compile(r"\S.*(?:(?<=[^\n]{50})(?<![.!?])(?<![.!?]\r)\n[a-z].*)*")
LINES = re.compile(r"\S.*")
LONGEST_HEADING = 80  # characters


class Stretch(NamedTuple):
    """Text that a passage never reaches beyond."""

    text: str
    source: str
    start: int
    place: str | int  # a number is the line on which it begins


def read_stretches(path: Path, options: Mapping[str, Any]) -> Iterator[Stretch]:
    if not os.path.isdir(path):
        yield from of_file(path, options)
        return
    if options["format"] or options["column"] or options["sheet"]:
        raise OptionError("{format}, {column} and {sheet} are for one file, and not a folder.")
    for file in files_in(path):
        try:
            yield from of_file(file, options) if file.stat().st_size else ()
        except CrossheadError as error:  # one scan or locked file must not stop every search
            logger.warning("Not searched: %s", error)


def of_file(path: Path, options: Mapping[str, Any]) -> Iterator[Stretch]:
    name, format, encoding = name_of(path), options["format"], options["encoding"]
    document = readable_format(path, format)
    is_table = FORMATS.get((format or path.suffix[1:]).lower(), "text") != "text"
    if document and document.suffixes[0] not in AS_WRITTEN:
        paragraphs, start = [], 0
        for text, place in read_paragraphs(path, document, encoding):
            paragraphs.append(Stretch(text, name, start, place))
            start += len(text) + 2
        yield from with_headings(paragraphs, None)
    elif is_table or options["column"]:
        reading = {key: options[key] for key in ("format", "encoding", "sheet", "header")}
        table = open_table(path, **reading, default_format="tsv", expected=options["column"] or ())
        inputs = Inputs(table, TaskInputs(text=CONTEXT), options["column"] or ())
        for row in table.rows:
            yield Stretch(str(inputs(row)), name, 0, f"{table.unit} {row.number}")
    else:
        yield from of_plain_text(read_whole(path, encoding), name, options["whole"])


def of_plain_text(text: str, name: str, whole: bool | None) -> Iterator[Stretch]:
    """Paragraphs where blank lines divide them, and otherwise lines."""
    has_paragraphs = bool(re.search(r"\n\s*\n", text.strip())) if whole is None else whole
    pattern = BETWEEN_BLANK_LINES if has_paragraphs else WRAPPED_LINES if whole is None else LINES
    stretches, line, counted = [], 1, 0
    for found in pattern.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        stretches.append(Stretch(found[0].rstrip(), name, found.start(), line))
    yield from with_headings(stretches, text) if has_paragraphs else stretches


def with_headings(paragraphs: list[Stretch], text: str | None) -> Iterator[Stretch]:
    """Join each heading to the paragraph under it. `text` is the file's, if offsets hold for it."""
    heading = None
    for one in paragraphs:
        is_heading = len(one.text) <= LONGEST_HEADING and not re.search(r"[.!。！]\W*$", one.text)
        if heading:
            end = one.start + len(one.text)
            joined = text[heading.start : end] if text else f"{heading.text}\n\n{one.text}"
            one = heading._replace(text=joined)
        heading = one if is_heading and len(one.text) <= 2 * LONGEST_HEADING else None
        if heading is None:
            yield one
    if heading:
        yield heading
