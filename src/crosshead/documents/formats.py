"""Tells a document's format, and opens it. A format's library is imported only when it is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from ..data.text_file import name_of
from ..errors import CrossheadError
from .document import Document, Paragraph


class Format(NamedTuple):
    """A kind of document.

    module: Its file in this package.
    document: The class there that translates it, if it can be written.
    has_paragraphs: Whether the other tasks read it through that file's `paragraphs`.
    """

    name: str
    suffixes: tuple[str, ...]
    module: str
    document: str | None
    has_paragraphs: bool = False
    is_binary: bool = False


PO = Format("po", (".po", ".pot"), "po", "Catalogue")
SRT = Format("srt", (".srt",), "subtitles", "Subtitles")
VTT = Format("vtt", (".vtt",), "subtitles", "Subtitles")
MARKDOWN = Format("markdown", (".md", ".markdown"), "markdown", "Markdown")
HTML = Format("html", (".html", ".htm"), "html", "Page", has_paragraphs=True)
XML = Format("xml", (".xml",), "xml", "Xml")
MESSAGES = Format("messages", (".arb",), "json_messages", "JsonMessages")
DOCX = Format("docx", (".docx",), "docx", "WordDocument", has_paragraphs=True, is_binary=True)
PDF = Format("pdf", (".pdf",), "pdf", None, has_paragraphs=True, is_binary=True)
FORMATS = (PO, SRT, VTT, MARKDOWN, HTML, XML, MESSAGES, DOCX, PDF)


def format_of(path: Path, name: str | None = None) -> Format | None:
    """The format with this name or, with no name, of this path. None if it is no document's."""
    suffix = (f".{name}" if name else path.suffix).lower()
    by_name = (one for one in FORMATS if name and name.lower() == one.name)
    return next(by_name, next((one for one in FORMATS if suffix in one.suffixes), None))


def open_document(path: Path, format: Format, encoding: str | None = None) -> Document:
    """Read and check a document, to translate it."""
    if not format.document:
        raise CrossheadError(f"A PDF cannot be written. Translate {name_of(path)} to a .txt file.")
    with needing_extra(path):
        reader = resolve_name(f"{__package__}.{format.module}:{format.document}")
    return reader(path, encoding)


def read_paragraphs(path: Path, format: Format, encoding: str | None = None) -> list[Paragraph]:
    """A document's text, without its markup."""
    with needing_extra(path):
        reader = resolve_name(f"{__package__}.{format.module}:paragraphs")
    if not (paragraphs := list(reader(path, encoding))):
        raise CrossheadError(f"{name_of(path)} has no text. Give it some.")
    return paragraphs


@contextmanager
def needing_extra(path: Path) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CrossheadError(
            f"Reading {name_of(path)} needs an extra: pip install 'crosshead[documents]'"
        ) from error
