"""`crosshead review`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import crosshead

from ..data.writers import to_json
from ..declarations.declaration import one_line
from ..declarations.review import ReviewedRow, ReviewOptions
from ..errors import Message, logger
from .flags import with_flags
from .report import aligned

SHOWN, SHOWN_CHARACTERS = 10, 60  # rows of each kind, and of each text


@with_flags(ReviewOptions)
def review(
    data: Annotated[Path, Argument(metavar="DATA", help="Texts, with their labels.")],
    output: Annotated[
        Path | None, Option(help="A table to write: DATA, with the findings.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines, one per row.")] = False,
    **options: Any,
) -> None:
    """Find labels that look wrong, and the unlabelled rows most worth labelling next."""
    rows = crosshead.review(data, output, **options)
    suspects = sorted((one for one in rows if one.suspicion >= 0.5), key=lambda one: -one.suspicion)
    chosen = sorted((one for one in rows if one.label_next), key=lambda one: one.label_next or 0)
    if as_json:
        print("\n".join(to_json(vars(one)) for one in rows))
    elif tables := [table for table in (of_suspects(suspects), of_chosen(chosen)) if table]:
        print("\n\n".join(tables))
    where = Message("All are in {}.", output) if output else Message("{output} would list all.")
    counts = len(suspects), len(chosen)
    logger.info(Message("Labels to check: {:,}. Rows to label next: {:,}. {}", *counts, where))


def of_suspects(rows: list[ReviewedRow]) -> str:
    cells = [
        (one.number, one.suspicion, one.label, one.suggested_label or "", short(one))
        for one in rows[:SHOWN]
    ]
    return aligned([("row", "suspicion", "label", "suggested", "text"), *cells]) if cells else ""


def of_chosen(rows: list[ReviewedRow]) -> str:
    cells = [(one.label_next, one.suggested_label, short(one)) for one in rows[:SHOWN]]
    return aligned([("label next", "suggested", "text"), *cells]) if cells else ""


def short(row: ReviewedRow) -> str:
    text = one_line(row.text if isinstance(row.text, str) else " | ".join(row.text))
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…"
