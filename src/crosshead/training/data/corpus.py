"""A user's files as examples to learn from and examples to validate on."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...data.columns import Inputs
from ...data.reading import open_table
from ...data.table import Table
from ...declarations.classify import CLASSIFY
from ...declarations.training import Settings
from ...errors import CrossheadError, Message, OptionError, OptionName, logger
from ...evaluation.examples import Example, FileSpec, Read, open_examples, unlabelled
from ...evaluation.trained_columns import Columns
from ...text.characters import is_blank

FEWEST_EXAMPLES = 8
MAX_EXAMPLES = 5_000_000  # all are held in memory
MAX_CHARACTERS = 1_000_000_000
PASSAGE = 4000  # characters of a long text that are held out together
CONTINUES = "goes on"  # the detail of a passage that is not its text's last


@dataclass(frozen=True)
class Split:
    table: Table
    examples: list[Example]
    columns: Columns
    skipped: int = 0

    def error_at(self, example: Example, template: str, *values: object) -> CrossheadError:
        """An error that names this example's line. The other arguments are a `Message`'s."""
        return OptionError(template, *values).at(self.table.place(example.number))


@dataclass(frozen=True)
class Corpus:
    train: Split
    valid: Split
    fingerprint: str  # of the examples as they were read
    held_out: list[int]  # which of them were split off for validation
    unlabelled: Split | None = None

    @property
    def is_cross_validated(self) -> bool:
        """Whether each example is scored in its turn, and none is set apart."""
        return self.valid is self.train


def fingerprint(*parts: Split | None) -> str:
    digest = hashlib.sha256()
    for split in filter(None, parts):
        for example in split.examples:
            digest.update(ascii((text_of(example), example.expected, example.detail)).encode())
        digest.update(b"|")
    return digest.hexdigest()


def text_of(example: Example) -> Any:
    """The example's text, or its pair of texts."""
    return getattr(example.input, "text", example.input)


def texts_of(example: Example) -> tuple[str, ...]:
    return text if isinstance(text := text_of(example), tuple) else (text,)


def same_text(example: Example) -> tuple[str, ...]:
    """Equal for copies of a text, whatever their case and spacing."""
    return tuple(" ".join(part.casefold().split()) for part in texts_of(example))


def read_files(task: str, data: Path, settings: Settings) -> tuple[Split, Split | None]:
    train = read_split(task, data, settings, Columns())
    check_count(train)
    if settings["valid"] is None:
        return train, None
    own: Settings = {**settings, "target_file": settings["valid_target_file"]}
    return train, read_split(task, Path(settings["valid"]), own, train.columns)


def check_count(train: Split) -> None:
    if len(train.examples) < FEWEST_EXAMPLES:
        raise CrossheadError(
            f"{train.table.name} has too few rows to learn from: {len(train.examples)} usable, "
            f"where {FEWEST_EXAMPLES} is the least. Add more."
        )


def read_unlabelled(path: Path, labelled: Split, encoding: str | None) -> Split:
    """The different texts of a file that `labelled` lacks. It may have that one's columns."""
    own = labelled.columns
    table = open_table(path, encoding=encoding, expected=own.inputs)
    chosen = Columns().completed(own, table)
    inputs = Inputs(table, CLASSIFY.inputs, chosen.columns, chosen.pair_column)
    if bool(inputs.pair) != bool(own.pair_column):
        raise CrossheadError(
            f"Only one of {table.name} and {labelled.table.name} holds pairs of texts. Give both "
            "the same columns."
        )
    seen = set(map(text_of, labelled.examples))
    rows = (Example(row.number, inputs(row), []) for row in table.rows)
    filled = (one for one in rows if not any(map(is_blank, texts_of(one))))
    new = {one.input: one for one in limited(table, filled) if one.input not in seen}
    if not new:
        raise OptionError(
            "{} has no text that {} lacks. Give other {unlabelled} texts.",
            *(table.name, labelled.table.name),
        )
    return Split(table, list(new.values()), chosen)


def read_split(task: str, path: Path, settings: Settings, earlier: Columns) -> Split:
    table, spec, read = open_examples(task, path, settings, earlier)
    read = running_text(settings["whole"]) if read is unlabelled else read
    return usable(table, read(table, spec), task, spec.chosen)


def usable(table: Table, rows: Iterator[Example], task: str, columns: Columns) -> Split:
    kept: list[Example] = []
    skipped: dict[str, list[int]] = {}
    for example in limited(table, rows):
        if example.expected is None or (task == "answer" and example.detail is None):
            skipped.setdefault("no label", []).append(example.number)
        elif any(map(is_blank, texts_of(example))):
            skipped.setdefault("no text", []).append(example.number)
        else:
            kept.append(example)
    for reason, numbers in skipped.items():
        logger.warning(
            "%s: skipped %s with %s, the first at %s %d.",
            *(table.name, rows_counted(len(numbers)), reason, table.unit, numbers[0]),
        )
    if not kept:
        raise CrossheadError(
            f"No row of {table.name} has both a text and a label. Check its columns."
        )
    return Split(table, kept, columns, sum(map(len, skipped.values())))


def limited(table: Table, examples: Iterator[Example]) -> Iterator[Example]:
    characters = 0
    for count, example in enumerate(examples, start=1):
        characters += sum(map(len, texts_of(example)))
        if count > MAX_EXAMPLES or characters > MAX_CHARACTERS:
            raise CrossheadError(
                f"{table.name} is past the limit of {MAX_EXAMPLES:,} examples or "
                f"{MAX_CHARACTERS:,} characters. Train on a part of it."
            )
        yield example


def rows_counted(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def running_text(whole: bool | None) -> Read:
    """A reader for language modelling. Each row of a table is a document, and so is each line of
    a plain file, unless blank lines show it to be one text in paragraphs."""

    def read(table: Table, spec: FileSpec) -> Iterator[Example]:
        inputs = spec.inputs(table)
        spec.record(inputs.columns, None)
        texts = [(row.number, str(inputs(row))) for row in table.rows]
        size = sum(len(text) for _, text in texts)
        if table.format == "text":
            filled = [number for number, text in texts if not is_blank(text)]
            gaps = filled[-1] - filled[0] + 1 - len(filled) if filled else 0
            one = 50 * gaps > len(filled) if whole is None else whole
            if whole is None:
                way = "as one text" if one else "a text a line", OptionName("whole", not one)
                logger.info(Message("Reading {} {}; {} says otherwise.", table.name, *way))
            if one:
                texts = [(1, "\n".join(text for _, text in texts))]
        longest = min(max(size // 40, 200), PASSAGE) if len(texts) < 40 else PASSAGE
        for number, text in texts:
            *most, last = passages(text, longest)
            yield from (Example(number, passage, (), CONTINUES) for passage in most)
            yield Example(number, last, ())

    return read


def passages(text: str, longest: int) -> Iterator[str]:
    """Cut where a paragraph or a line begins, or else before a space."""
    start = 0
    while len(text) - start > longest:
        half, end = start + longest // 2, start + longest
        for pattern in (r"(?<=\n\n)(?=\S)", r"(?<=\n)(?=\S)", r"(?= )"):
            if places := [found.start() for found in re.compile(pattern).finditer(text, half, end)]:
                end = places[-1]
                break
        yield text[start:end]
        start = end
    yield text[start:]
