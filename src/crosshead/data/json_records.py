"""JSON Lines, JSON in the shapes that tables are saved in, and SQuAD's nested JSON."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import CrossheadError, EmptyFileError
from . import column_names, label_studio
from .column_names import plain
from .spans import holds_spans
from .table import Row, Table, faulty, peek
from .text_file import name_of, read_lines

MAX_DOCUMENT = 256 * 2**20  # characters of JSON, which unlike JSON Lines is held in memory whole


def read_json_records(
    path: Path, encoding: str | None, goes_on: bool = False, is_part: bool = False
) -> Table:
    """Read JSON or JSON Lines. The content decides, since either occurs under either extension.

    A part that is one object on one line is one row, whatever it holds.
    """
    name, lines = name_of(path), enumerate(read_lines(path, encoding, MAX_DOCUMENT), start=1)
    head: list[tuple[int, str]] = []
    filled: list[str] = []
    for number, line in lines:
        head.append((number, line))
        filled += [line] * bool(line.strip())
        if len(filled) == 2:
            break
    if not filled:
        raise EmptyFileError(f"{name} is empty. Give it some text.")
    one_object = filled[0].lstrip()[0] == "{" and (is_part or path.suffix.lower() != ".json")
    if is_json(filled[0]) if len(filled) == 2 else one_object:
        numbered = ((at, line) for at, line in chain(head, lines) if line.strip())
        sample, rest = peek(row_on(*line, name, goes_on) for line in numbered)
        return as_table(path, "jsonl", sample, rest)

    parts, size = [], 0
    for _, line in chain(head, lines):
        parts.append(line)
        if (size := size + len(line)) > MAX_DOCUMENT:
            raise CrossheadError(f"{name} is past the limit of 256 MB for JSON. Use JSON Lines.")
    records = records_of(decode("".join(parts), name, 1), name)
    rows = [as_row(number, record, f"{name}, record") for number, record in enumerate(records, 1)]
    return as_table(path, "json", rows, iter(rows), "record", len(rows))


def row_on(number: int, line: str, name: str, goes_on: bool) -> Row:
    try:
        return as_row(number, decode(line, name, number), f"{name}, line")
    except CrossheadError as error:
        return faulty(number, {}, error, goes_on)


def as_table(
    path: Path,
    format: str,
    known: list[Row],
    rows: Iterator[Row],
    unit: str = "line",
    count: int | None = None,
) -> Table:
    """Make a table of the rows, of which `known` have been read already."""
    controls: tuple[str, ...] = ()
    if known and label_studio.is_task(known[0].cells):
        controls = label_studio.controls_of(row.cells for row in known)
        rows = label_studio.flattened(rows, controls, name_of(path), unit)
    table = Table(path, format, [], rows, unit, count=count, annotated=controls)
    table.columns += (control for control in controls if control not in table.columns)
    return table


def is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def decode(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip(), parse_constant=lambda name: None)  # NaN is an empty cell
    except json.JSONDecodeError as error:
        line, problem = first_line + error.lineno - 1, error.msg.removesuffix(" at")
        raise CrossheadError(
            f"{name}, line {line}: not valid JSON ({problem}, at column {error.colno}). Mend it."
        ) from error
    except (RecursionError, ValueError) as error:
        raise CrossheadError(
            f"{name}, line {first_line}: the JSON is nested too deeply, or has a number too long, "
            "to read. Flatten it."
        ) from error


def is_annotated_text(record: Any) -> bool:
    """Whether a record is spaCy's pair of a text and its annotations."""
    is_pair = isinstance(record, list) and list(map(type, record)) == [str, dict]
    return is_pair and not record[1].keys().isdisjoint(("entities", "cats", "spans"))


def is_text_with_spans(record: dict[str, Any]) -> bool:
    """Whether an object is one labelled text, whose lists of spans are not tables of their own."""
    return isinstance(record.get("text"), str) and any(map(holds_spans, record.values()))


def as_row(number: int, record: Any, place: str) -> Row:
    if is_annotated_text(record):
        return Row(number, {"text": record[0], **record[1]})
    if isinstance(record, list):
        raise CrossheadError(
            f'{place} {number}: a list, where an object such as {{"text": ...}} belongs.'
        )
    return Row(number, record if isinstance(record, dict) else {"text": record})


def records_of(content: Any, name: str) -> list[Any]:
    if is_annotated_text(content):
        return [content]
    if not isinstance(content, dict):
        return content if isinstance(content, list) else [content]
    if label_studio.is_task(content) or is_text_with_spans(content):
        return [content]
    values = list(content.values())
    columns, rows = content.get("columns"), content.get("data")
    if isinstance(columns, list) and isinstance(rows, list):  # pandas, orient="split"
        names = list(map(str, columns))
        return [dict(zip(names, x, strict=False)) if isinstance(x, list) else x for x in rows]
    lists = [one for one in values if isinstance(one, list) and one]
    if annotated := [one for one in lists if is_annotated_text(one[0])]:
        return list(chain(*annotated))
    equal_lists = len(lists) == len(values) and len(set(map(len, lists))) == 1
    if equal_lists and not isinstance(lists[0][0], dict):
        return [dict(zip(content, row, strict=True)) for row in zip(*lists, strict=True)]
    tables = [one for one in lists if isinstance(one[0], dict)]
    if len(tables) > 1:
        raise CrossheadError(f"{name} holds {len(tables)} lists of records. Save each on its own.")
    if tables:
        return list(questions(tables[0], name)) if "paragraphs" in tables[0][0] else tables[0]
    if values and all(isinstance(one, dict) for one in values):
        if all(key.isdigit() for key in values[0]):  # pandas, column by column
            return [{column: content[column].get(key) for column in content} for key in values[0]]
        return [{"id": key, **record} for key, record in content.items()]
    if any(plain(key) in column_names.TEXT and isinstance(content[key], str) for key in content):
        return [content]
    if len(lists) == 1:
        return lists[0]
    if all(isinstance(one, str) for one in values):  # such as an interface's strings, by key
        return [{"id": key, "text": text} for key, text in content.items()]
    return [content]


def questions(articles: list[Any], name: str) -> Iterator[dict[str, Any]]:
    try:
        for paragraph in (one for article in articles for one in article["paragraphs"]):
            for asked in paragraph["qas"]:
                yield {
                    "id": asked.get("id"),
                    "question": asked["question"],
                    "context": paragraph["context"],
                    "answers": asked.get("answers", []),
                }
    except (AttributeError, KeyError, TypeError) as error:
        raise CrossheadError(
            f"{name} looks like SQuAD, but is not laid out as data, paragraphs, qas "
            f"({type(error).__name__}: {error}). Mend it, or use question and context columns."
        ) from error
