"""Reads the text of a PDF, and joins its lines into paragraphs."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from ..data.text_file import MAX_LINE, name_of, opened
from ..errors import CrossheadError, logger, some_of
from ..text.words import UNSPACED
from .document import Paragraph

MAX_PAGES = 10_000
UNNUMBERED_PAGES = 20  # at most, before page 1
NARROWEST_COLUMN = 30  # characters. A page of shorter lines is a list, not wrapped text.
SOFT_HYPHEN = re.compile("[\x02\xad\ufffe](?:\r\n)?")  # PDFium's marks for a word split at a line
BULLET = re.compile(r"(?:[•◦▪●■*–\uf0a7\uf0b7-]|\(?(?:\d{1,3}|[a-z])[.)])\s")
SENTENCE_END = re.compile(r"[.!?:。！？]['\"’”»)]?$")
PAGE_NUMBER = re.compile(r"(?i)[-– ]*(?:page )?\d{1,3}(?: ?(?:of|/) ?\d+)?[-– ]*")


def paragraphs(path: Path, encoding: str | None) -> Iterator[Paragraph]:
    """Each paragraph, with the page on which it begins."""
    name, pages = name_of(path), read_pages(path)
    if not any(pages):
        raise CrossheadError(f"{name} has no text. If it is a scan, run OCR on it first.")
    if blank := [number for number, lines in enumerate(pages, start=1) if not lines]:
        logger.warning("%s: these pages have no text, and may be scans: %s.", name, some_of(blank))
    parts: list[str] = []
    place, width = "", 0
    for number, lines in enumerate(without_running_lines(pages), start=1):
        lengths = sorted(map(len, lines))
        usual = max(lengths[len(lengths) * 4 // 5] if lines else 0, NARROWEST_COLUMN)
        for line in lines:
            if parts and continues(parts[-1], line, width):
                is_glued = re.search(r"\w-$", parts[-1]) or UNSPACED.match(parts[-1][-1])
                parts += "" if is_glued else " ", line
            else:
                yield from [Paragraph("".join(parts), place)] * bool(parts)
                parts, place = [line], f"page {number}"
            width = usual
    yield Paragraph("".join(parts), place)


def read_pages(path: Path) -> list[list[str]]:
    name = name_of(path)
    pages, size = [], 0
    try:
        with opened(path) as file, closing(pypdfium2.PdfDocument(file.read())) as document:
            if len(document) > MAX_PAGES:
                raise CrossheadError(f"{name} has more than {MAX_PAGES:,} pages. Divide it.")
            for page in document:
                with closing(page):
                    text = page.get_textpage().get_text_range()
                if (size := size + len(text)) > MAX_LINE:
                    raise CrossheadError(f"{name} is too long to be one text. Divide it.")
                lines = (" ".join(one.split()) for one in SOFT_HYPHEN.sub("", text).splitlines())
                pages.append(list(filter(None, lines)))
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            problem = "is locked with a password. Save a copy without one."
        else:
            problem = "is damaged, or is not a PDF. Export it again."
        raise CrossheadError(f"{name} {problem}") from error
    return pages


def without_running_lines(pages: list[list[str]]) -> Iterator[list[str]]:
    """Drop page numbers, and a first or last line that most of three or more pages share."""

    def forms(line: str, page: int) -> set[str]:
        """The line, and the same with its page's number as an offset. Other numbers are data."""

        def offset(number: re.Match[str]) -> str:
            difference = page - int(number[0])
            return f"#{difference}" if 0 <= difference <= UNNUMBERED_PAGES else number[0]

        last = re.sub(r"\b\d{1,4}\b(?=(?: ?(?:of|/) ?\d+)?\D*$)", offset, line, count=1)
        return {line, last, re.sub(r"^\d{1,4}\b", offset, line)}

    numbered = list(enumerate(pages, start=1))
    edges = Counter(
        one for at, lines in numbered if lines for one in forms(lines[0], at) | forms(lines[-1], at)
    )

    def is_running(line: str, page: int) -> bool:
        shared = max(edges[one] for one in forms(line, page)) > max(len(pages) / 2, 2)
        repeats = shared and not SENTENCE_END.search(line)
        return repeats or (len(pages) > 1 and PAGE_NUMBER.fullmatch(line) is not None)

    for at, lines in numbered:
        if len(lines) > 1:
            first, end = is_running(lines[0], at), len(lines) - is_running(lines[-1], at)
            lines = lines[first:end] or lines
        yield lines


def continues(last: str, line: str, width: int) -> bool:
    """Whether a line belongs to the paragraph of the last, in a column `width` characters wide."""
    if BULLET.match(line):
        return False
    reach = len(last) + 1 + len(line.partition(" ")[0])  # had its first word gone on the last line
    if SENTENCE_END.search(last):
        return reach > width * 0.95
    return line[0].islower() or reach > width * 0.8
