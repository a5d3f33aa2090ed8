"""The columns that a model was trained on, for a file that has them too."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..checkpoints.manifest import MANIFEST
from ..data.column_names import plain
from ..data.table import Table
from ..errors import CrossheadError, logger
from ..text.json_file import read_json


@dataclass
class Columns:
    columns: list[str] = field(default_factory=list)
    pair_column: str | None = None
    label_columns: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> list[str]:
        return [*self.columns, *filter(None, [self.pair_column])]

    @property
    def names(self) -> list[str]:
        return [*self.inputs, *self.label_columns]

    def completed(self, earlier: "Columns", table: Table) -> "Columns":
        """These columns, with any that are not given taken from `earlier` if the table has them."""
        # A column with no name goes by its number, which means nothing in a table of another shape.
        here = {plain(name) for name in table.columns if not name.isdecimal()}
        chosen = Columns(**vars(self))
        if earlier.inputs and not self.inputs and here >= set(map(plain, earlier.inputs)):
            chosen.columns, chosen.pair_column = earlier.columns, earlier.pair_column
        if not self.label_columns and here >= set(map(plain, earlier.label_columns)):
            chosen.label_columns = earlier.label_columns
        if chosen.inputs != self.inputs and len(table.columns) > 1:
            logger.info("%s: reading %s, as in training.", table.name, " and ".join(chosen.inputs))
        return chosen


def trained_columns(model: str | os.PathLike[str] | None, task: str) -> Columns:
    """The columns in a model's manifest. Only a folder is read, as nothing is downloaded yet."""
    if not isinstance(model, str | os.PathLike) or not os.path.isdir(os.path.expanduser(model)):
        return Columns()
    path = Path(model).expanduser() / MANIFEST
    manifest = read_json(path, optional=True)
    if manifest.get("task") != task:
        return Columns()
    found = Columns(**{name: manifest.get(name) for name in vars(Columns())})  # type: ignore[arg-type]
    lists = isinstance(found.columns, list) and isinstance(found.label_columns, list)
    if not lists or not all(isinstance(name, str) for name in found.names):
        raise CrossheadError(f"{path} names its columns wrongly. Mend it, or train again.")
    return found
