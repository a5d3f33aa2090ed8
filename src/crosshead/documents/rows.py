"""Opens a document, or a folder of them, as a table of texts."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..data.parts import refuse_compressed
from ..data.reading import read_whole
from ..data.table import Row, Table
from ..data.text_file import name_of, read_lines, strip_newline
from ..errors import CrossheadError, OptionError, logger, some_of
from .document import Paragraph
from .formats import Format, format_of, read_paragraphs

IN_FOLDERS = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".docx", ".pdf")


@dataclass
class DocumentTable(Table):
    """A row for each file or paragraph, with the columns `file`, perhaps `place`, and `text`."""

    places: Sequence[str] = ()

    def place(self, number: int) -> str:
        return self.places[number - 1]


def is_among(file: Path, folder: Path) -> bool:
    """Whether a file is one of those that are read from a folder."""
    is_within = Path(os.path.realpath(folder)) in Path(os.path.realpath(file)).parents
    return is_within and os.path.isfile(file) and file.suffix.lower() in IN_FOLDERS


def open_documents(path: Path, format: str | None, encoding: str | None, whole: bool) -> Table:
    """Read every file at once, so that a fault in any is found before a model loads."""
    is_folder = os.path.isdir(path)
    if is_folder and format and format.lower() not in ("text", "txt"):
        raise OptionError("The files in {} go by their extensions. Leave out {format}.", path)
    rows: list[Row] = []
    places, faults = [], []
    for file in files_in(path) if is_folder else [path]:
        name = file.relative_to(path).as_posix() if is_folder else name_of(file)
        try:
            parts = parts_of(file, format, encoding, whole)
        except CrossheadError as error:
            faults.append((name, error))
            continue
        for text, place in parts:
            where = {"file": name} if whole else {"file": name, "place": place}
            rows.append(Row(len(rows) + 1, where | {"text": text}))
            places.append(name_of(file) if whole else f"{name_of(file)}, {place}")
    if len(faults) > 1:
        others = some_of((name for name, _ in faults[1:]), 20)
        raise OptionError("{} These cannot be read either: {}.", faults[0][1], others)
    if faults:
        raise faults[0][1]
    kind = "folder" if is_folder else "document"
    unwritten = ("text",) if whole else ()  # a whole document is too long for a cell
    return DocumentTable(
        path, kind, [], iter(rows), "row", count=len(rows), unwritten=unwritten, places=places
    )


def read_text(path: Path, encoding: str | None) -> str:
    """The whole text of a file, a document or a folder, as for a question's context."""
    if not (os.path.isdir(path) or readable_format(path, None)):
        return read_whole(path, encoding)
    return "\n\n".join(row.cells["text"] for row in open_documents(path, None, encoding, True).rows)


def readable_format(path: Path, name: str | None) -> Format | None:
    return found if (found := format_of(path, name)) and found.has_paragraphs else None


def parts_of(file: Path, format: str | None, encoding: str | None, whole: bool) -> list[Paragraph]:
    if found := readable_format(file, format):
        paragraphs = read_paragraphs(file, found, encoding)
        return [Paragraph("\n\n".join(one.text for one in paragraphs), "")] if whole else paragraphs
    if os.path.isfile(file) and not file.stat().st_size:
        return [Paragraph("", "line 1")]
    if whole:
        return [Paragraph(strip_newline(read_whole(file, encoding)), "")]
    lines = enumerate(read_lines(file, encoding), start=1)
    return [Paragraph(strip_newline(line), f"line {at}") for at, line in lines if line.strip()]


def files_in(folder: Path) -> list[Path]:
    """The documents in a folder and its subfolders, by name, with 2 before 10."""

    def order(file: Path) -> tuple[list[str], Path]:
        return [
            re.sub(r"\d+", lambda x: x[0].zfill(20), one.casefold()) for one in file.parts
        ], file

    files = sorted(visible_files(folder), key=order)
    if not (documents := [file for file in files if file.suffix.lower() in IN_FOLDERS]):
        for file in files:
            refuse_compressed(file)
        raise CrossheadError(f"{folder} has no documents. Give it some of: {' '.join(IN_FOLDERS)}")
    if others := [file.name for file in files if file.suffix.lower() not in IN_FOLDERS]:
        logger.info("%s: leaving out what is not a document: %s.", folder, some_of(others))
    return documents


def visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise CrossheadError(f"{error.filename} cannot be read ({error.strerror}).") from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        # Word keeps a lock file that begins with ~$ beside each open document.
        files = (Path(parent, name) for name in names if not name.startswith((".", "~$")))
        yield from filter(os.path.isfile, files)
