"""The eight prediction commands, and the files that they read and write."""

import csv
import json
from pathlib import Path

import numpy
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

import crosshead

from .forms import assert_holds, flags, released, write_lines, write_table, write_workbook
from .models import CONTEXT, MASKED, QUESTION, SEARCHES, TEXT, TEXTS

SHORT = {"max_new_tokens": 6}
DRAWN = {"min_new_tokens": 12, "max_new_tokens": 12, "temperature": 2.0, "seed": 1}
TWO_LINES = f"{TEXT}\n{TEXTS[1]}"
CALLS = [
    ("classify", "classifier", TEXT, {}),
    ("classify", "classifier", TEXT, {"multi_label": True}),
    ("classify", "entailment", TEXT, {"labels": "cat,dog", "template": "about a {}"}),
    ("tag", "tagger", CONTEXT, {}),
    ("answer", "answerer", QUESTION, {"context": CONTEXT, "top_k": 1}),
    ("answer", "decliner", QUESTION, {"context": CONTEXT, "allow_no_answer": True}),
    ("answer", "decliner", QUESTION, {"context": CONTEXT, "allow_no_answer": False}),
    ("fill", "filler", MASKED, {"top_k": 2}),
    ("translate", "writer", TEXT, SHORT | {"source": "fr", "target": "de"}),
    ("translate", "writer", TEXT, SHORT | {"prefix": "about: ", "keep": ["c.t", "mat"]}),
    ("translate", "writer", TWO_LINES, SHORT | {"target": "de", "split_sentences": True}),
    ("translate", "writer", TWO_LINES, SHORT | {"target": "de", "split_sentences": False}),
    ("summarize", "writer", TEXT, SHORT | {"prefix": "about: "}),
    ("generate", "generator", TEXT, DRAWN),
    ("generate", "generator", TEXT, DRAWN | {"top_k": 2}),
    ("generate", "generator", TEXT, DRAWN | {"top_p": 0.2}),
    ("generate", "generator", TEXT, DRAWN | {"stop": list("aeiou")}),
    ("embed", "embedder", TEXT, {"normalize": True}),
    ("embed", "embedder", TEXT, {"normalize": False}),
    *(("translate", "writer", TEXT, one | {"prefix": "summarize: "}) for one in SEARCHES),
    *(("summarize", "writer", TEXT, one) for one in SEARCHES),
    *(("generate", "generator", TEXT, one) for one in SEARCHES),
]


@pytest.fixture
def run(tiny, command):
    def run(task, name, *texts, stdin="", **options):
        given = flags(model=tiny[name].folder, precision="float32", threads=1, **options)
        return command(task, *texts, *given, stdin=stdin)

    return run


@pytest.fixture
def assert_reads(run, loaded):
    """That `classify` finds these inputs in whatever the options name."""

    def check(inputs, **options):
        printed = run("classify", "classifier", json=True, **options).objects()
        assert_holds(printed, released(loaded("classifier")(inputs)))

    return check


def read_table(path, delimiter=","):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.mark.parametrize(("task", "name", "text", "options"), CALLS)
def test_the_command_agrees_with_python(run, loaded, task, name, text, options):
    printed = run(task, name, text, json=True, **options).objects()
    assert_holds(printed, [released(loaded(name, task)(text, **options))])


def test_the_default_precision_is_pythons(tiny, command):
    folder = tiny["classifier"].folder
    printed = command("classify", *TEXTS, *flags(model=folder, device="cpu", threads=1, json=True))
    assert_holds(printed.objects(), released(crosshead.load(folder, device="cpu")(TEXTS)))


def test_plain_output(run, loaded):
    expected = [f"{one.label}\t{one.score:.4f}" for one in loaded("classifier")(TEXTS)]
    assert run("classify", "classifier", *TEXTS).lines() == expected
    assert run("classify", "classifier", *TEXTS, output="out.txt").lines() == []
    assert Path("out.txt").read_text().splitlines() == expected
    assert run("classify", "scorer", TEXT).lines() == [f"{loaded('scorer')(TEXT).value:.4f}"]
    several = loaded("several")(TEXT)
    expected = "\t".join(f"{label}\t{several.scores[label]:.4f}" for label in several.labels)
    assert run("classify", "several", TEXT).lines() == [expected]

    expected = "\t".join(f"{one.text} ({one.label})" for one in loaded("tagger")(CONTEXT).entities)
    assert run("tag", "tagger", CONTEXT).lines() == [expected]
    expected = loaded("answerer")(QUESTION, CONTEXT, allow_no_answer=False).answer
    given = {"context": CONTEXT, "allow_no_answer": False}
    assert run("answer", "answerer", QUESTION, **given).lines() == [expected]
    (candidates,) = loaded("filler")(MASKED).masks
    expected = ", ".join(f"{one.token} ({one.score:.3f})" for one in candidates)
    assert run("fill", "filler", MASKED).lines() == [expected]
    (numbers,) = run("embed", "embedder", TEXT).lines()
    assert_holds(list(map(float, numbers.split())), loaded("embedder", "embed")(TEXT).vector)

    for task, name, options in (
        ("translate", "writer", SHORT | {"target": "de"}),
        ("summarize", "writer", SHORT),
        ("generate", "generator", DRAWN),
    ):
        assert (
            run(task, name, TEXT, **options).output
            == f"{loaded(name, task)(TEXT, **options).text}\n"
        )


def test_plain_text_is_read(assert_reads, run, tmp_path):
    path = write_lines(tmp_path / "texts.txt", TEXTS)
    assert_reads(TEXTS, input=path)
    assert_reads(TEXTS, stdin="\n".join(TEXTS))
    assert_reads(["\n".join(TEXTS)], input=path, whole=True)
    assert len(run("summarize", "writer", input=path, json=True, **SHORT).objects()) == 1
    assert (
        len(run("summarize", "writer", input=path, whole=False, json=True, **SHORT).objects()) == 3
    )


def test_each_format_is_read(assert_reads, tmp_path):
    rows, records = [("id", "text"), *enumerate(TEXTS)], [{"text": text} for text in TEXTS]
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), "texts.parquet")
    for path in (
        write_table(tmp_path / "texts.csv", rows),
        write_table(tmp_path / "semicolons.csv", rows, ";", "utf-16"),
        write_table(tmp_path / "texts.tsv", rows, "\t"),
        write_lines(tmp_path / "texts.jsonl", map(json.dumps, records)),
        write_lines(tmp_path / "texts.json", [json.dumps(records)]),
        write_lines(tmp_path / "strings.json", [json.dumps(TEXTS)]),
        write_workbook(tmp_path / "texts.xlsx", only=rows),
        "texts.parquet",
    ):
        assert_reads(TEXTS, input=path)


def test_the_layout_of_a_table(assert_reads, tmp_path):
    rows = [("Left", "right"), *((text, CONTEXT) for text in TEXTS)]
    path = write_table(tmp_path / "texts.csv", rows)
    assert_reads(TEXTS, input=path, column="left")
    assert_reads([f"{text} {CONTEXT}" for text in TEXTS], input=path, column=["1", "right"])
    assert_reads(rows[1:], input=path, column="Left", pair_column="right")
    assert_reads(["Left", *TEXTS], input=path, column="1", header=False)

    path = write_table(tmp_path / "texts.bin", rows[1:], encoding="utf-16-le")
    assert_reads(TEXTS[1:], input=path, format="csv", encoding="utf-16-le", column="1", header=True)
    path = write_workbook(tmp_path / "texts.xlsx", longer=[("a", "b")] * 9, wanted=rows)
    for sheet in ("wanted", "2"):
        assert_reads(TEXTS, input=path, sheet=sheet, column="left")


def test_a_context_comes_from_a_file_or_a_column(run, loaded, tmp_path):
    expected = released(loaded("answerer")([(QUESTION, CONTEXT)]))
    Path("context.txt").write_text(CONTEXT)
    printed = run("answer", "answerer", QUESTION, context_file="context.txt", json=True)
    assert_holds(printed.objects(), expected)
    path = write_table(tmp_path / "data.csv", [("question", "context"), (QUESTION, CONTEXT)])
    assert_holds(run("answer", "answerer", input=path, json=True).objects(), expected)


def test_each_format_is_written(run, loaded, tmp_path):
    rows = [("id", "text"), *(("007", text) for text in TEXTS)]
    results = loaded("classifier")(TEXTS)
    expected = [
        {"id": "007", "text": text, "predicted_label": one.label, "predicted_score": one.score}
        for text, one in zip(TEXTS, results, strict=True)
    ]
    table = write_table(tmp_path / "texts.csv", rows)
    book = write_workbook(tmp_path / "texts.xlsx", reviews=rows, notes=[("mine",)])
    for ending in ("csv", "tsv", "jsonl", "json", "xlsx"):
        path = book if ending == "xlsx" else table
        assert run("classify", "classifier", input=path, output=f"out.{ending}").lines() == []

    for written in (read_table("out.csv"), read_table("out.tsv", "\t")):
        assert_holds(written, [{"predicted_truncated": "False"}] * 3)
        assert "predicted_warnings" in written[0]
        numeric = [row | {"predicted_score": float(row["predicted_score"])} for row in written]
        assert_holds(numeric, expected)
    objects = json.loads(Path("out.json").read_text())
    assert_holds(objects, expected)
    assert_holds([row["predicted_scores"] for row in objects], [one.scores for one in results])
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == objects
    written = openpyxl.load_workbook("out.xlsx")
    assert written["notes"]["A1"].value == "mine"
    header, *cells = written["reviews"].values
    assert_holds([dict(zip(header, row, strict=True)) for row in cells], expected)

    run("classify", "classifier", input="out.csv", output="again.csv").lines()
    assert read_table("again.csv")[0]["predicted_label_2"] == results[0].label
    run("embed", "embedder", input=table, output="vectors.npy").lines()
    vectors = numpy.load("vectors.npy")
    assert vectors.dtype == numpy.float32
    assert_holds(vectors.tolist(), [one.vector for one in loaded("embedder", "embed")(TEXTS)])


def test_errors_and_warnings_go_to_standard_error(run, tmp_path):
    path = write_table(tmp_path / "texts.csv", [("text",), (TEXT,)])
    before = path.read_bytes()
    for options in (
        {"input": "missing.csv"},
        {"input": path, "column": "no such column"},
        {"input": path, "output": path},
        {"input": path, "device": "no such device"},
    ):
        status, output, errors = run("classify", "classifier", **options)
        assert (status, output, bool(errors)) == (1, "", True)
    assert path.read_bytes() == before

    warned = run("classify", "classifier", "the ☃ sat")
    assert len(warned.lines()) == 1
    assert "☃" in warned.errors
