"""Reads one sheet of a workbook."""

import zipfile
from collections.abc import Collection
from pathlib import Path

from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from ..errors import CrossheadError, Message, logger, some_of
from .header import from_grid
from .table import Table

MAX_UNPACKED = 2**30  # bytes; a sheet is held in memory whole


def read_workbook(
    path: Path, sheet: str | None, expected: Collection[str], header: bool | None
) -> Table:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                    raise CrossheadError(
                        f"{path} unpacks to more than 1 GB. Save the sheet as CSV."
                    )
        with path.open("rb") as file:
            workbook = load_workbook(file)
        sheets = [one for one in workbook.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        names = [one.name for one in sheets]
        if sheet is None:
            visible = (one.name for one in sheets if one.visible == SheetVisibleEnum.Visible)
            filled = [one for one in map(workbook.get_sheet_by_name, visible) if one.start]
            if not filled:
                raise CrossheadError(f"{path} has no rows of data. Give it some text.")
            # A cover or a page of notes is shorter than the data.
            chosen = max(filled, key=lambda one: one.height)
            if len(filled) > 1:
                logger.info(
                    Message(
                        "{}: reading the sheet {}, of {}; {sheet} picks another.",
                        *(path, chosen.name, some_of(names, 20)),
                    )
                )
        else:
            chosen = workbook.get_sheet_by_name(find_sheet(path, names, sheet))
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise CrossheadError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or .csv, "
            "without a password."
        ) from error
    # Rows come from the top of the sheet, but from its first column in use.
    margin = [""] * (chosen.start[1] if chosen.start else 0)
    rows = enumerate(chosen.iter_rows() if chosen.start else (), start=1)
    records = ((at, [*margin, *row] if row.count("") < len(row) else []) for at, row in rows)
    details = {"format": "xlsx", "unit": "row", "sheet": chosen.name, "count": chosen.height}
    return from_grid(path, records, expected, header, False, **details)


def find_sheet(path: Path, names: list[str], wanted: str) -> str:
    sheets = {str(position): name for position, name in enumerate(names, start=1)}
    sheets |= {name.strip().casefold(): name for name in names}
    found = sheets.get(wanted.strip().casefold())
    if found is None:
        raise CrossheadError(
            f"{path} has no sheet {wanted!r}. Choose one of: {some_of(names, 20)}."
        )
    return found
