"""`evaluate --output`: each row beside its prediction, and a picture of the confusions."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..data.table import Row
from ..declarations.declaration import fields_of
from ..errors import CrossheadError, logger
from .confusion import confusion_picture
from .example import Example
from .measures import EvaluationRun


def write_rows(
    write: Callable[..., None],
    run: EvaluationRun,
    rows: Sequence[Row],
    examples: Sequence[Example],
    output: Path,
    with_expected: bool,
) -> None:
    """`examples` has one for each row. `with_expected` adds right answers from another file."""
    results = list(map(fields_of, run.results or ()))
    for fields, (truth, guess) in zip(results, run.compared, strict=False):
        fields["correct"] = truth == guess
    scored = dict(zip(map(id, run.examples), results, strict=True))
    if with_expected:
        run.table.columns.append(column := "expected" + "_" * ("expected" in run.table.columns))
        run.table.header = None
        for row, example in zip(rows, examples, strict=False):
            row.cells[column] = example.expected
    each = (
        (row, scored.get(id(example), results[0]), id(example) not in scored)
        for row, example in zip(rows, examples, strict=False)
    )
    write(run.table, each, run.task.declaration.hidden_columns)
    if run.compared and isinstance(run.compared[0][0], str):
        draw(run.compared, output.with_suffix(".confusion.svg"))


def draw(compared: Sequence[tuple[Any, Any]], path: Path) -> None:
    try:
        path.write_bytes(confusion_picture(compared).encode(errors="replace"))
    except OSError as error:
        raise CrossheadError(f"{path} cannot be written ({error.strerror}).") from error
    logger.info("The confusions are drawn in %s.", path)
