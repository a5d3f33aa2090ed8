"""Word documents. Only the text within runs changes, so all else in the package stays."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import docx
from docx.opc.constants import CONTENT_TYPE
from docx.opc.part import PartFactory, XmlPart
from docx.oxml.ns import qn
from lxml import etree

from ..data.text_file import opened
from ..errors import CrossheadError
from ..text.characters import in_script
from ..text.words import UNSPACED
from .document import Document, Paragraph
from .passage import Kind, Mark, Passage, Piece

MAX_UNPACKED = 256 * 2**20  # bytes
MAX_MEMBERS = 10_000
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # of an encrypted document, and of the old .doc

STORIES = {
    CONTENT_TYPE.WML_DOCUMENT_MAIN: "paragraph",
    CONTENT_TYPE.WML_FOOTNOTES: "footnotes, paragraph",
    CONTENT_TYPE.WML_ENDNOTES: "endnotes, paragraph",
    CONTENT_TYPE.WML_HEADER: "header, paragraph",
    CONTENT_TYPE.WML_FOOTER: "footer, paragraph",
}
for content_type in STORIES:  # python-docx would leave the notes unparsed
    PartFactory.part_type_for.setdefault(content_type, XmlPart)


def tags(listed: str) -> frozenset[str]:
    return frozenset(map(qn, listed.split()))


PARAGRAPH, RUN, TEXT = qn("w:p"), qn("w:r"), qn("w:t")
FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
AS_TEXT = {qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:tab"): "\t", qn("w:noBreakHyphen"): "-"}
UNSEEN = tags("w:rPr w:lastRenderedPageBreak w:softHyphen w:delText w:lang w:noProof")
FIELD_OF_PROSE = re.compile(r"\s*(?:HYPERLINK|TOC)\b")  # Word works out the others' text itself
NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
LETTERS = re.compile(r"[^\W\d_]*")


@dataclass
class Stretch:
    """Neighbouring texts that look alike, however Word has divided them into runs."""

    look: object
    before: Kind | None  # what parts it from the last stretch, besides its look
    elements: list[Any] = field(default_factory=list)


@dataclass
class Block:
    """A paragraph, as it is gathered."""

    place: str
    stretches: list[Stretch] = field(default_factory=list)
    plain: list[str] = field(default_factory=list)
    pending: Kind | None = None

    def add_text(self, element: Any) -> None:
        """Add a text to the last stretch, or begin another."""
        look = look_of(element.getparent())
        if not self.stretches or self.pending or look != self.stretches[-1].look:
            self.stretches.append(Stretch(look, self.pending))
        self.stretches[-1].elements.append(element)
        self.pending = None

    def add_object(self, kind: Kind) -> None:
        """Note something that text cannot cross, such as a picture, a field or a tab."""
        self.pending = Kind.BREAK if Kind.BREAK in (kind, self.pending) else kind

    def pieces(self) -> Iterator[Piece]:
        """Each stretch's text, with a mark between each two."""
        texts = ["".join(one.text for one in stretch.elements) for stretch in self.stretches]
        for at, stretch in enumerate(self.stretches[1:], start=1):
            if stretch.before is None:
                texts[at - 1 : at + 1] = with_whole_word(texts[at - 1], texts[at])
        for at, stretch in enumerate(self.stretches):
            yield from [Mark(stretch.before or Kind.EMPTY)] * (at > 0)
            yield texts[at].replace("\n", " ")


class WordDocument(Document):
    """The paragraphs of the body, tables, text boxes, notes, headers and footers."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        super().__init__(path)
        self._document = self._open(path)
        parts = [x for x in self._document.part.package.iter_parts() if x.content_type in STORIES]
        parts.sort(key=lambda part: list(STORIES).index(part.content_type))
        self.blocks = [
            block for part in parts for block in blocks_in(part.element, STORIES[part.content_type])
        ]
        self.passages = [Passage(block.pieces(), block.place) for block in self.blocks]

    def _open(self, path: Path) -> Any:
        with opened(path) as file:
            content = file.read(MAX_UNPACKED + 1)
        if content.startswith(OLE_SIGNATURE):
            raise CrossheadError(
                f"{self.name} is locked with a password, or is an old .doc. Save it as .docx, "
                "without a password."
            )
        too_large = CrossheadError(
            f"{self.name} unpacks to more than {MAX_UNPACKED >> 20} MB or {MAX_MEMBERS:,} files. "
            "Divide it, or take out its pictures."
        )
        if len(content) > MAX_UNPACKED:
            raise too_large
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                sizes = [member.file_size for member in archive.infolist()]
                if sum(sizes) > MAX_UNPACKED or len(sizes) > MAX_MEMBERS:
                    raise too_large
                if damaged := archive.testzip():  # a little at a time, in case a size is false
                    raise zipfile.BadZipFile(f"{damaged} is damaged")
            document = docx.Document(io.BytesIO(content))
            if document.element.find(qn("w:body")) is None:
                raise self._damaged("it has no body, or is Strict Open XML")
            return document
        except etree.XMLSyntaxError as error:
            is_deep = "depth" in error.msg
            raise self._damaged("nested more than 256 deep" if is_deep else error.msg) from error
        except (KeyError, ValueError, AttributeError, TypeError) as error:
            raise self._damaged("it lacks the parts of one") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise self._damaged(str(error)) from error

    def _damaged(self, problem: str) -> CrossheadError:
        return CrossheadError(
            f"{self.name} cannot be read as a Word document ({problem}). Save it again as .docx."
        )

    def write(self) -> bytes:
        for block, passage in zip(self.blocks, self.passages, strict=True):
            if not passage.changed:
                continue
            for stretch, text in zip(block.stretches, passage.pieces()[::2], strict=True):
                for element in stretch.elements:
                    element.text = ""
                stretch.elements[0].text = NOT_XML.sub("", str(text))
                stretch.elements[0].set(qn("xml:space"), "preserve")
        self._document.save(written := io.BytesIO())
        return written.getvalue()


def blocks_in(root: Any, unit: str) -> list[Block]:
    """The paragraphs of one part that have text. A text box's lie within another paragraph."""
    blocks: list[Block] = []
    within: list[Block] = []
    fields: list[str] = []  # the instructions of those that are open, which may span paragraphs
    unread = int(unit.startswith(("header", "footer")))
    for event, element in etree.iterwalk(root, events=("start", "end")):
        tag, step = element.tag, 1 if event == "start" else -1
        if tag in (FALLBACK, qn("w:moveFrom")):  # second copies of text
            unread += step
        elif tag == PARAGRAPH and step > 0:
            within.append(Block(f"{unit} {len(blocks) + 1}"))
            blocks.append(within[-1])
        elif tag == PARAGRAPH:
            within.pop()
        elif within and tag in (qn("w:fldSimple"), qn("m:oMath")):
            if step > 0:
                fields.append(element.get(qn("w:instr"), ""))
            else:
                del fields[-1:]
            within[-1].add_object(Kind.EMPTY)
        elif within and step > 0 and element.getparent().tag == RUN and tag not in UNSEEN:
            block = within[-1]
            if not unread:
                block.plain.append(shown(element) if tag == TEXT else AS_TEXT.get(tag, ""))
            follow_fields(element, fields)
            if tag != TEXT or (fields and not FIELD_OF_PROSE.match(fields[-1])):
                block.add_object(Kind.BREAK if AS_TEXT.get(tag, "").isspace() else Kind.EMPTY)
            elif element.text:
                block.add_text(element)
    return [block for block in blocks if block.stretches or block.plain]


def shown(text: Any) -> str:
    """A run's text, with its figures raised or lowered as Word shows them."""
    align = text.getparent().find(f"{qn('w:rPr')}/{qn('w:vertAlign')}")
    return in_script(text.text or "", "" if align is None else align.get(qn("w:val"), "")[:3])


def follow_fields(element: Any, fields: list[str]) -> None:
    edge = element.get(qn("w:fldCharType"))
    if edge == "begin":
        fields.append("")
    elif edge == "end":
        del fields[-1:]
    elif element.tag == qn("w:instrText") and fields:
        fields[-1] = (fields[-1] + (element.text or "")).lstrip()[:20]


def look_of(run: Any) -> object:
    """What a reader sees of a run: its formatting, and the link or revision that holds it."""
    properties = run.iterfind(f"{qn('w:rPr')}/*")
    seen = [(one.tag, dict(one.attrib)) for one in properties if one.tag not in UNSEEN]
    return run.getparent(), seen


def with_whole_word(first: str, second: str) -> tuple[str, str]:
    """Where formatting changes within a word, give the word to the side that has more of it."""
    head, tail = (len(found[0]) for found in map(LETTERS.match, (first[::-1], second)) if found)
    if not (head and tail) or UNSPACED.search(first[-1] + second[0]):
        return first, second
    if head >= tail:
        return first + second[:tail], second[tail:]
    return first[:-head], first[-head:] + second


def paragraphs(path: Path, encoding: str | None) -> Iterator[Paragraph]:
    """The text of the body and the notes. Headers and footers only repeat themselves."""
    for block in WordDocument(path).blocks:
        if text := "".join(block.plain).strip():
            yield Paragraph(text, block.place)
