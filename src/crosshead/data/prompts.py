"""Makes a task's input of each row from a prompt that names its columns, as in "Rate: {review}"."""

import re

from ..errors import OptionError, logger
from .columns import find
from .table import Row, Table

# Braces that open with a quotation mark, as in an example of JSON, are text. So are doubled ones.
PART = re.compile(r"\{\{([^{}\n]*)\}\}|\{(?!\s*[\"'}])([^{}\n]+)\}")


class PromptInputs:
    """Fills the prompt in from a row. A row whose named cells are all empty gives an empty text."""

    def __init__(self, table: Table, prompt: str) -> None:
        self.table, self._prompt = table, prompt
        self._columns = {name: find(table, name.strip(), "prompt") for name in columns_in(prompt)}
        if not self._columns:
            raise OptionError(
                "{prompt} must name a column in braces, as in {}.", f"{{{table.columns[0]}}}"
            )

    def __call__(self, row: Row) -> str:
        cells = {name: self.table.text(row, column) for name, column in self._columns.items()}
        empty = [self._columns[name] for name, cell in cells.items() if not cell.strip()]
        if len(empty) == len(cells):
            return ""
        if empty:
            logger.warning("%s has no %s for the prompt.", self.table.place(row.number), empty[0])
        return PART.sub(lambda part: cells[part[2]] if part[2] else f"{{{part[1]}}}", self._prompt)


def columns_in(prompt: str) -> list[str]:
    """The names that a prompt has in braces."""
    return [part[2] for part in PART.finditer(prompt) if part[2]]
