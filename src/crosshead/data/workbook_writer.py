"""Writes a workbook: the user's own with columns added, or else a new one."""

import datetime
import io
import math
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from decimal import Decimal
from pathlib import Path
from traceback import clear_frames
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell

from ..errors import CrossheadError
from .table import Row, Table, as_text
from .writers import Cells, Fields, Hidden, Write

DATES = re.compile(rb"<dcterms:(created|modified)\b.*?</dcterms:\1>")
NO_ROOM = "No room for a temporary file"
MAX_CELL = 32_767  # characters
MAX_ROWS = 1_048_576
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A workbook spells a character such as U+0008 as _x0008_, and so must escape text that looks so.
LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
# openpyxl drops that escape as it loads a cell, and keeps those of the characters above.
WAS_ESCAPED = re.compile("_x005F_|_(?=x(?!00[01]|D[89A-F]|FFF[EF])[0-9A-Fa-f]{4}_)")


def set_cell(cell: Any, value: object, place: str) -> Any:
    """Set a cell's value. Text is marked as text, so that it is no formula if it begins with =."""
    moment = isinstance(value, datetime.date | datetime.time) and not getattr(value, "tzinfo", None)
    exact = isinstance(value, float | Decimal) and math.isfinite(value)
    exact |= isinstance(value, int) and abs(value) < 10**15
    if moment or exact or value in (None, ""):
        cell.value = None if value == "" else value
        return cell
    text = LIKE_AN_ESCAPE.sub("_x005F_", as_text(value))
    text = NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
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
        try:
            save(workbook, path)
        except Exception as error:
            raise abandoned(sheet, error) from error


@contextmanager
def extended_workbook(path: Path, table: Table, hidden: Hidden) -> Iterator[Write]:
    try:
        with warnings.catch_warnings(action="ignore"), table.path.open("rb") as file:
            workbook = openpyxl.load_workbook(file, rich_text=True)
    except Exception as error:  # it passes on whatever its XML and zip readers raise
        raise CrossheadError(
            f"{table.path} cannot be copied ({error}). Write .csv instead."
        ) from error
    for cell in (cell for one in workbook.worksheets for cell in one._cells.values()):
        if cell.data_type == "s" and isinstance(cell.value, str) and "_x" in cell.value:
            cell.value, cell.data_type = WAS_ESCAPED.sub("_x005F_", cell.value), "s"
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
        save(workbook, path)


def save(workbook: openpyxl.Workbook, path: Path) -> None:
    """By way of memory: an archive that meets a full disk fails again when it is collected.

    It holds no time of writing, so that the same rows give the same bytes.
    """
    dated = io.BytesIO()
    try:
        workbook.save(dated)
    except BaseException as error:
        clear_frames(error.__traceback__)  # closes its archive while that still has its file
        raise
    with ZipFile(dated) as source, ZipFile(undated := io.BytesIO(), "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            with (
                source.open(name) as old,
                target.open(name, "w", force_zip64=source.getinfo(name).file_size > 2**30) as new,
            ):
                if name == "docProps/core.xml":
                    new.write(DATES.sub(b"", old.read()))
                else:
                    shutil.copyfileobj(old, new)
    path.write_bytes(undated.getbuffer())


def abandoned(sheet: Any, error: Exception) -> OSError:
    """Close a sheet that could not be written, or it would fail again when it is collected."""
    for stream in filter(None, (sheet._rows, sheet._writer and sheet._writer.xf)):
        with suppress(Exception):
            stream.close()
    return error if isinstance(error, OSError) else OSError(NO_ROOM)
