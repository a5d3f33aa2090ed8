"""What `review` takes and gives."""

from dataclasses import dataclass
from typing import Annotated

from ..options import File, Option
from .shared import ColumnNames, ModelOptions, RuntimeOptions, TableOptions
from .training import PROBLEMS


class ReviewOptions(ModelOptions, TableOptions, RuntimeOptions, total=False):
    label_column: Annotated[
        ColumnNames | None, Option("The column of the labels, or a 0/1 column for each label.")
    ]
    problem: Annotated[str | None, Option("What the labels mean.", choices=PROBLEMS[:2])]
    unlabelled: Annotated[File | None, Option("More texts, to choose the next to label from.")]
    label_next: Annotated[
        int | None, Option("How many unlabelled rows to choose.", 50, limits=(0, 5000))
    ]
    seed: Annotated[int | None, Option("Decides the folds.", 0, limits=(0, 2**63 - 1))]


@dataclass(frozen=True, kw_only=True)
class ReviewedRow:
    """What `review` makes of one row.

    source, number: Its file, and its line or row there.
    text, label: As they were read. Several labels have commas between them.
    suspicion: From 0 to 1; above one half, another label is likelier. 0 for a row with no label.
    suggested_label: That other label, or a guess for a row that has none.
    reason: Why to look at the row, if there is a reason.
    label_next: For the unlabelled rows that would teach most, their rank from 1.
    """

    source: str
    number: int
    text: str | tuple[str, str]
    label: str | None
    suspicion: float = 0.0
    suggested_label: str | None = None
    reason: str | None = None
    label_next: int | None = None
