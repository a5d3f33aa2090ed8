import io

import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from hypothesis import given, settings, strategies
from lxml import etree

from crosshead.documents.formats import DOCX, read_paragraphs

from .fakes import made_of, members, same, saved, zipped

GIF = b"GIF89a\x01\x00\x01\x00\x00\x00\x00,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;"


def run(content):
    return f"<w:r>{content}</w:r>"


def text(words):
    return run(f'<w:t xml:space="preserve">{words}</w:t>')


def field(instruction, shown):
    edges = (run(f'<w:fldChar w:fldCharType="{x}"/>') for x in ("begin", "separate", "end"))
    instruction = run(f"<w:instrText>{instruction}</w:instrText>")
    return f"{next(edges)}{instruction}{next(edges)}{text(shown)}{next(edges)}"


@pytest.fixture(scope="module")
def report():
    document = docx.Document()
    document.add_heading("A title")
    paragraph = document.add_paragraph("The sh")
    paragraph.add_run("op is ")
    paragraph.add_run("doubtful").bold = True
    paragraph.add_run(" today.\tNext")
    document.add_picture(io.BytesIO(GIF))
    document.add_table(1, 1).cell(0, 0).text = "A cell"
    for content in (
        f'{text("See ")}<w:hyperlink w:anchor="a">{text("the list")}</w:hyperlink>{text(" now")}',
        text("Due in ") + field("DATE", "May") + run('<w:footnoteReference w:id="1"/>') + text("."),
        text("Beside")
        + run(f"<w:pict><w:txbxContent><w:p>{text('A box')}</w:p></w:txbxContent></w:pict>"),
    ):
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    document.sections[0].header.add_paragraph("A header")
    document.sections[0].footer.add_paragraph("A footer")
    note = f'<w:footnote w:id="1"><w:p>{text("A note")}</w:p></w:footnote>'
    notes = f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>".encode()
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    return saved(document)


def read(content):
    """The package without its text, and that text."""
    package, texts = members(content), {}
    for name in package:
        if name.endswith((".xml", ".rels")):
            root = parse_xml(package[name])
            texts[name] = "".join(one.text or "" for one in root.iter(qn("w:t")))
            for element in root.iter(qn("w:t")):
                element.clear()
            package[name] = etree.tostring(root, method="c14n")
    return package, texts


def test_only_the_prose_changes(translated, report):
    package, texts = read(report)
    assert read(translated("a.docx", report, same)) == (package, texts)
    expected = {name: one.upper().replace("MAY", "May") for name, one in texts.items()}
    assert read(translated("a.docx", report)) == (package, expected)
    assert translated.seen == [
        "A title",
        "The shop is <1/>doubtful<2/> today.<3/>\nNext",
        "A cell",
        "See <1/>the list<2/> now",
        "Due in <1/>.",
        "Beside",
        "A box",
        "A note",
        "A header",
        "A footer",
    ]
    assert translated.result.needs_review == ["paragraph 2"]


def test_other_tasks_read_the_body_and_notes(tmp_path, report):
    (tmp_path / "a.docx").write_bytes(report)
    assert [one.text for one in read_paragraphs(tmp_path / "a.docx", DOCX)] == [
        "A title",
        "The shop is doubtful today.\tNext",
        "A cell",
        "See the list now",
        "Due in May.",
        "Beside",
        "A box",
        "A note",
    ]


def test_a_translation_stays_text(translated, report):
    written = translated("a.docx", report, lambda text: f"</w:t> & \x01{text}")
    assert docx.Document(io.BytesIO(written)).paragraphs[0].text == "</w:t> & A title"


def test_an_external_entity_is_not_read(translated, report, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    files, uri = members(report), (tmp_path / "other.txt").as_uri()
    doctype = f'<!DOCTYPE a [<!ENTITY other SYSTEM "{uri}">]><w:document'.encode()
    body = files["word/document.xml"].replace(b"<w:document", doctype, 1)
    files["word/document.xml"] = body.replace(b"A title", b"A title&other;")
    written = translated("a.docx", zipped(files))
    assert translated.seen[0] == "A title"
    assert b"private" not in members(written)["word/document.xml"].lower()


RUNS = strategies.tuples(
    made_of("a", "word", " ", ".", "\t", "\n", "<1/>", most=4), strategies.booleans()
)


@settings(max_examples=4)
@given(strategies.lists(strategies.lists(RUNS, max_size=6), min_size=8, max_size=12))
def test_round_trip(translated, paragraphs):
    def runs(content):
        read = docx.Document(io.BytesIO(content)).paragraphs
        return [[(one.text, one.bold) for one in paragraph.runs] for paragraph in read]

    document = docx.Document()
    for own in paragraphs:
        paragraph = document.add_paragraph()
        for words, bold in own:
            paragraph.add_run(words).bold = bold
    assert runs(translated("a.docx", saved(document), same)) == paragraphs
    for before, after in zip(paragraphs, runs(translated("a.docx", saved(document))), strict=True):
        assert "".join(x for x, _ in after) == "".join(x for x, _ in before).upper()
        assert [bold for _, bold in after] == [bold for _, bold in before]


def test_a_raised_figure_is_read_as_one(tmp_path):
    document = docx.Document()
    document.add_paragraph("It holds 10").add_run("9").font.superscript = True
    document.save(tmp_path / "a.docx")
    assert read_paragraphs(tmp_path / "a.docx", DOCX)[0].text == "It holds 10⁹"
