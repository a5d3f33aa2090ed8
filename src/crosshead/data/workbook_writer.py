"""Writes a workbook: the user's own with columns added, or else a new one."""

import datetime
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell

from ..errors import CrossheadError
from .table import Row, Table, as_text
from .writers import Cells, Fields, Hidden, Write

MAX_CELL = 32_767  # characters
MAX_ROWS = 1_048_576
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def set_cell(cell: Any, value: object, place: str) -> Any:
    """Set a cell's value. Text is marked as text, so that it is no formula if it begins with =."""
    moment = isinstance(value, datetime.date | datetime.time) and not getattr(value, "tzinfo", None)
    exact = isinstance(value, float | Decimal) or (isinstance(value, int) and abs(value) < 10**15)
    if moment or exact or value in (None, ""):
        cell.value = None if value == "" else value
        return cell
    text = NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value))
    if len(text) > MAX_CELL:
        raise CrossheadError(
            f"{place}: a sheet's cell holds at most {MAX_CELL:,} characters. Write .csv."
        )
    cell.value = text
    cell.data_type = "s"
    return cell


@contextmanager
def new_workbook(path: Path, table: Table, hidden: Hidden) -> Iterator[Write]:
    workbook = openpyxl.Workbook(write_only=True)
    sheet, cells, written = workbook.create_sheet("Results"), Cells(table, hidden), 1

    def write(row: Row, fields: Fields, empty: bool) -> None:
        nonlocal written
        place = table.place(row.number)
        if not cells.added:
            names = cells.header(fields)
            sheet.append([set_cell(WriteOnlyCell(sheet), name, place) for name in names])
        if (written := written + 1) > MAX_ROWS:
            raise CrossheadError(f"{place}: a sheet holds at most {MAX_ROWS:,} rows. Write .csv.")
        values = [*cells.own(row), *cells.predicted(fields, empty)]
        sheet.append([set_cell(WriteOnlyCell(sheet), value, place) for value in values])

    try:
        yield write
    finally:
        workbook.save(path)


@contextmanager
def extended_workbook(path: Path, table: Table, hidden: Hidden) -> Iterator[Write]:
    try:
        with warnings.catch_warnings(action="ignore"), table.path.open("rb") as file:
            workbook = openpyxl.load_workbook(file, rich_text=True)
    except Exception as error:  # it passes on whatever its XML and zip readers raise
        raise CrossheadError(
            f"{table.path} cannot be copied ({error}). Write .csv instead."
        ) from error
    sheet: Any = workbook[str(table.sheet)]
    # Past everything in use, including formulas that have no value yet.
    filled = [cell.column for cell in sheet._cells.values() if cell.value is not None]
    merged = [area.max_col for area in sheet.merged_cells.ranges]
    cells, first = Cells(table, hidden), max([len(table.columns), *filled, *merged]) + 1

    def write(row: Row, fields: Fields, empty: bool) -> None:
        place = table.place(row.number)
        if not cells.added:
            cells.header(fields)
            names = cells.added.values() if table.header_number else ()
            for column, name in enumerate(names, first):
                added = set_cell(sheet.cell(table.header_number, column), name, place)
                added.font = copy(sheet.cell(table.header_number, len(table.columns)).font)
        is_added = row.number > (table.last_number or row.number)
        for column, value in enumerate(cells.own(row) if is_added else (), 1):
            if value is not None:  # a formula may have been filled down past the last row
                set_cell(sheet.cell(row.number, column), value, place)
        for column, value in enumerate(cells.predicted(fields, empty), first):
            set_cell(sheet.cell(row.number, column), value, place)

    try:
        yield write
    finally:
        workbook.save(path)
