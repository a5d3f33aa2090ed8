"""Writes each row of a bulk run with its result, counts them, and says how far it came."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..data.draft import Draft
from ..data.parts import PartsTable
from ..data.reading import rough_count
from ..data.writers import ERROR, Fields, Write
from ..declarations.declaration import Declaration, fields_of
from ..errors import CrossheadError, logger
from .groups import items_of
from .inputs import RowInputs
from .journal import Journal

if TYPE_CHECKING:  # it imports PyTorch
    from .bulk import Bulk

MakeBulk = Callable[[Journal | None, bool, int | None], "Bulk"]


class Run:
    def __init__(self, task: Declaration, inputs: RowInputs, is_table: bool, skips: bool) -> None:
        self.inputs, self.table, self.skips = inputs, inputs.table, skips
        self.columns = task.columns if is_table else None
        self.journal: Journal | None = None
        self.done = self.last = self.resumed = self.warned = self.skipped = self.empty = 0
        self.started = self.intact = self.is_writing = False

    def write_all(self, model: Any, make_bulk: MakeBulk, write: Write) -> BaseException | None:
        """Write each result. Returns any error, so that the writer can close first."""
        self.started = True
        total = rough_count(self.table) if sys.stderr.isatty() else None
        bulk, blank = make_bulk(self.journal, self.skips, total), None
        try:
            for item, fields in bulk.results(items_of(self.inputs)):
                (row, empty), error = item.owner, fields.get(ERROR)
                if error:
                    fields = blank = blank or blank_result(model)
                self.resumed, self.skipped = bulk.resumed, self.skipped + bool(error)
                warnings = [] if empty or error else fields["warnings"]
                self.warned += bool(warnings)
                self.empty += empty and not error
                if self.done >= self.resumed:  # the others were shown by the run that made them
                    for warning in [error] if error else (f"{item.place}: {x}" for x in warnings):
                        logger.warning("%s", warning)
                fields = self.columns(fields, model.defaults) if self.columns else fields
                self.is_writing = True
                write(row, {**fields, ERROR: error} if self.skips else fields, empty or bool(error))
                self.is_writing = False
                self.done, self.last = self.done + 1, row.number
        except (CrossheadError, OSError, KeyboardInterrupt) as error:
            self.is_writing &= isinstance(error, CrossheadError)  # the format cannot hold the row
            return error
        return None

    def how_far(self, draft: Draft | None) -> str:
        """Keep what a run that has stopped had finished, and say what that is."""
        if self.journal:
            with suppress(OSError):  # the disk may be full
                self.journal.commit()
        cure = " --resume goes on from there." if self.journal and self.journal.has_results else ""
        if cure and draft and self.is_writing:
            cure = f" To keep them, rename {draft.folder.name} after the new output; add --resume."
        if not self.done:
            return "No row was finished."
        kept = None
        if draft and self.intact and not draft.is_folder:
            if self.journal and self.done > self.resumed:  # it has all of the earlier one
                self.journal.remove_partial()
            kept = draft.set_aside()
        if self.journal and kept:
            with suppress(OSError):
                self.journal.note_partial(kept)
        last = self.table.place(self.last) if isinstance(self.table, PartsTable) else None
        finished = (
            f"{self.done:,} rows were finished, up to {last or f'{self.table.unit} {self.last}'}."
        )
        return finished + (f" They are in {kept}." if kept else "") + cure

    def summary(self, seconds: float, where: str) -> str:
        counts = {
            "with no text": self.empty,
            "from an earlier run": self.resumed,
            "skipped": self.skipped,
        }
        others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        rows = f"{self.done:,} row{'s' * (self.done != 1)} in {duration(seconds)}"
        return f"{rows}, {self.warned or 'none'} with warnings{others}. The output {where}."


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def blank_result(model: Any) -> Fields:
    """What stands in a skipped row's place. A vector of NaN keeps an array's rows in step."""
    fields = fields_of(model([None])[0])
    if "vector" in fields:
        return {**fields, "vector": [float("nan")] * len(model("").vector)}
    return fields
