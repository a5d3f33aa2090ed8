"""Documents through the command, with a fake in place of the model."""

import csv
import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import docx
import pytest

from crosshead.declarations.answer import Answer
from crosshead.declarations.declaration import Result
from crosshead.tasks.task import END_OF_GROUP

from .fakes import FakeTranslator, members, pdf, saved, shout, zipped


def word(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    return saved(document)


WORD = word("One.", "Two.")
PAGE = "<nav>Menu</nav><script>a()</script><p>One<b>.</b></p>\n<p>Two."


@dataclass(frozen=True, kw_only=True)
class Shouted(Result):
    text: str
    needs_review: bool = False


class Echo(FakeTranslator):
    """Shouts a text, or answers with the question and its context."""

    name = precision = "echo"
    runtime = SimpleNamespace(quantised=True)
    checkpoint = SimpleNamespace(pinned_name="echo")

    def iterate(self, inputs, **options):
        for one in (one for one in inputs if one is not END_OF_GROUP):
            self.seen.append(one)
            if isinstance(one, tuple):
                yield Answer(answer="|".join(one), start=0, end=1, score=1, candidates=[0])
            else:
                yield Shouted(text=shout(one), warnings=["Hm."] * ("doubtful" in one))


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr("crosshead.load", lambda **options: model)
    model = Echo()
    return model


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize(
    ("name", "content", "flags", "expected"),
    [
        ("a.md", "# One\n\n    code\n", [], "# ONE\n\n    code\n"),
        ("a.md", "# One\n\n    code\n", ["--lines"], "# ONE\n\n    CODE\n"),
        ("a.md", "    code\n", ["--format", "text"], "    CODE\n"),
        ("a.bin", "<p>One\ntwo</p>", ["--format", "html"], "<p>ONE TWO</p>"),
        ("a.xml", "<p>One\ntwo</p>\n", [], "<p>ONE\nTWO</p>\n"),
        ("a.json", '{"a": {"b": "One"}, "c": "Two"}', [], '{"a": {"b": "ONE"}, "c": "TWO"}'),
        ("a.json", '{"a": "One"}', [], "ONE\n"),
        ("a.json", '{"a": "One"}', ["--format", "messages"], '{"a": "ONE"}'),
        ("a.docx", WORD, [], "ONE.\nTWO.\n"),
        ("a.pdf", pdf(["One.", "Two."]), [], "ONE.\nTWO.\n"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_translate_writes_to_standard_output(command, model, name, content, flags, expected):
    write({name: content})
    assert command("translate", "--to", "de", "--input", name, *flags)[:2] == (0, expected)


def test_translate_writes_a_document_or_rows_as_the_output_asks(command, model):
    write({"a.docx": WORD, "a.html": "<p>One</p>", "a.json": '{"a": "One"}'})
    assert command("translate", "--input", "a.docx", "--output", "b.docx")[:2] == (0, "")
    assert [one.text for one in docx.Document("b.docx").paragraphs] == ["ONE.", "TWO."]
    assert (
        json.loads(command("translate", "--input", "a.html", "--json")[1])["text"] == "<p>ONE</p>"
    )
    command("translate", "--input", "a.html", "--output", "b.csv")
    assert Path("b.csv").read_text().splitlines()[1].startswith("<p>One</p>,<p>ONE</p>,")
    assert "--format messages" in command("translate", "--input", "a.json", "--output", "b.json")[2]
    assert json.loads(Path("b.json").read_text())[0]["predicted_text"] == "ONE"


def test_a_document_may_come_through_a_pipe_and_its_warnings_name_lines(command, model):
    printed = command("translate", "--format", "md", stdin=b"Fine.\n\nA doubtful one.\n")
    assert printed == (0, "FINE.\n\nA DOUBTFUL ONE.\n", "crosshead: standard input, line 3: Hm.\n")


@pytest.mark.parametrize("name", ["a.docx", "a.html", "a.pdf"])
def test_other_tasks_read_a_document_whole_or_by_paragraphs(command, model, name):
    write({"a.docx": WORD, "a.html": PAGE, "a.pdf": pdf(["One.", "Two."])})
    assert command("summarize", "--input", name)[:2] == (0, "ONE.\n\nTWO.\n")
    command("summarize", "--input", name, "--lines")
    command("answer", "Who?", "--context-file", name)
    assert model.seen == ["One.\n\nTwo.", "One.", "Two.", ("Who?", "One.\n\nTwo.")]


def test_format_text_reads_the_source_of_a_page(command, model):
    write({"a.html": PAGE})
    command("summarize", "--input", "a.html", "--format", "text")
    assert model.seen == [PAGE]


def test_a_folder_gives_a_row_for_each_file(command, model):
    write({"in/10.txt": "Ten.\n", "in/2.docx": word("Two."), "in/B/a.pdf": pdf(["A doubtful one"])})
    write({"in/a.md": "", "in/.hidden.txt": "a", "in/~$2.docx": "a", "in/a.png": "a"})
    status, output, errors = command("summarize", "--input", "in")
    assert (status, output) == (0, "2.docx\tTWO.\n10.txt\tTEN.\na.md\t\nB/a.pdf\tA DOUBTFUL ONE\n")
    assert "a.png" in errors
    assert "in/B/a.pdf: Hm." in errors
    lines = command("summarize", "--input", "in", "--json")[1].splitlines()
    assert json.loads(lines[1])["file"] == "10.txt"
    for flags, expected in [
        ([], ["file", "predicted_text", "2.docx", "TWO."]),
        (["--lines"], ["file", "place", "2.docx", "paragraph 1"]),
    ]:
        command("summarize", "--input", "in", "--output", "out.csv", *flags)
        header, first, *_ = csv.reader(io.StringIO(Path("out.csv").read_text()))
        assert header[:2] + first[:2] == expected
    assert "also an input" in command("summarize", "--input", "in", "--output", "in/10.txt")[2]


@pytest.mark.parametrize(
    ("name", "content", "flags", "expected"),
    [
        ("a.csv", "id,message\n1,It cost 5.\n2,\n", [], "Q?|It cost 5.\n\n"),
        ("a.csv", "question,context\nWho is it?,Ada\n", [], "Q?|Ada\n"),
        ("a.csv", "a,b\nOne,Two\n", ["--column", "b"], "Q?|Two\n"),
        ("a.txt", "One\nTwo\n", [], "Q?|One\nQ?|Two\n"),
        ("a.txt", "One\nTwo\n", ["--whole"], "Q?|One Two\n"),
        ("a.html", PAGE, [], "Q?|One. Two.\n"),
    ],
)
def test_one_question_is_asked_of_every_row(command, model, name, content, flags, expected):
    write({name: content})
    assert command("answer", "Q?", "--input", name, *flags)[:2] == (0, expected)


def word_with(body):
    return zipped(members(WORD) | {"word/document.xml": body})


FAULTS = {
    "cut.docx": (WORD[:5000], "cannot be read as a Word document"),
    "other.docx": (zipped({"a": ""}), "cannot be read as a Word document"),
    "broken.docx": (word_with("<a>"), "cannot be read as a Word document"),
    "empty.docx": (word_with("<a/>"), "cannot be read as a Word document"),
    "deep.docx": (word_with("<a>" * 300 + "</a>" * 300), "nested more than 256 deep"),
    "locked.docx": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "locked with a password"),
    "large.docx": (word_with(" " * 2**21), "unpacks to more than 2 MB"),
    "cut.pdf": (pdf(["One."])[:200], "is damaged"),
    "locked.pdf": (pdf(["One."], locked=True), "locked with a password"),
    "scan.pdf": (pdf([]), "has no text"),
    "deep.html": ("<div>" * 600, "nested more than 512 deep"),
    "deep.md": ("> " * 200 + "a", "nested more than 100 deep"),
    "deep.arb": ("[" * 200 + "]" * 200, "nested more than 100 deep"),
    "cut.arb": ('{\n"a": "b', "line 2: not valid JSON"),
    "cut.po": ('msgid "a"\nmsgstr ""\n\nmsgid "b', "line 4: not valid"),
    "half.po": ('msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "line 4: not valid"),
    "none.po": ("# Nothing\n", "has no msgid"),
    "cut.srt": ("1\n00:00:01,000 --> 00:0", "line 2: a timing needs two times"),
    "none.vtt": ("Some words", "has no cues"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_before_a_model_loads_and_leaves_no_file(command, monkeypatch, name):
    monkeypatch.setattr("crosshead.load", None)
    monkeypatch.setattr("crosshead.documents.docx.MAX_UNPACKED", 2**21)
    content, message = FAULTS[name]
    write({name: content})
    output = "out.txt" if name.endswith(".pdf") else f"out{Path(name).suffix}"
    status, _, errors = command("translate", "--to", "de", "--input", name, "--output", output)
    assert (status, [path.name for path in Path().iterdir()]) == (1, [name])
    assert name in errors
    assert message in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["translate", "--input", "in/a.pdf", "--output", "b.pdf"], "A PDF cannot be written"),
        (["translate", "--input", "a.srt", "--output", "b.vtt"], "Name the output b.srt"),
        (["translate", "--input", "a.srt", "--output", "a.srt"], "also the input"),
        (["classify", "--input", "in"], "These cannot be read either: b.docx"),
        (["answer", "Who", "else", "--input", "a.srt"], "one question"),
        (["answer", "--input", "a.html"], "Give the question"),
    ],
)
def test_what_cannot_be_done_is_refused(command, monkeypatch, arguments, message):
    monkeypatch.setattr("crosshead.load", None)
    write({"in/a.pdf": pdf([]), "in/b.docx": "a", "a.srt": "a", "a.html": PAGE})
    assert message in command(*arguments)[2]


def test_without_the_extra_markdown_and_html_work_and_the_rest_name_the_cure(
    command, model, monkeypatch
):
    libraries = "docx", "lxml", "polib", "pypdfium2", "pysubs2"
    for module in [*libraries, *sys.modules]:
        if module.partition(".")[0] in libraries:
            monkeypatch.setitem(sys.modules, module, None)
    for module in ("docx", "html", "markdown", "markdown_inline", "pdf", "po", "subtitles"):
        monkeypatch.delitem(sys.modules, f"crosshead.documents.{module}", raising=False)
        monkeypatch.delattr(f"crosshead.documents.{module}", raising=False)
    for name in ("a.md", "a.html", "a.po", "a.srt", "a.docx", "a.pdf"):
        write({name: "Words"})
        _, output, errors = command("translate", "--input", name)
        is_base = name in ("a.md", "a.html")
        assert (output == "WORDS") if is_base else ("pip install 'crosshead[documents]'" in errors)
