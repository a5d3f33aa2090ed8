"""Tables come back whole, and a run that stops damages nothing."""

import csv
import datetime
import json

import openpyxl
import pytest

import crosshead
from crosshead.declarations import TASKS
from crosshead.tasks.task import Task

FORMULAS = ['=HYPERLINK("http://example.com")', "+1+1", "@SUM(A1)", "-2+3"]


@pytest.fixture
def classify_file(command, tiny_classifier, monkeypatch):
    monkeypatch.setattr("crosshead.tasks.task.GROUP_INPUTS", 2)

    def run(source, output, *more):
        return command(
            "classify", "--model", tiny_classifier, "--input", source, "--output", output, *more
        )

    return run


def rows_of(path, **dialect):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **dialect))


def test_a_table_comes_back_with_its_own_columns_and_rows(classify_file, tmp_path, tiny_classifier):
    (tmp_path / "in.csv").write_text('id;;Text;predicted_label\n007;x;"a;\nb";old\n-8;;;\n9;;NA;\n')
    status, _, errors = classify_file("in.csv", "out.csv")
    header, *rows = rows_of(tmp_path / "out.csv", delimiter=";")
    first, last = crosshead.load(tiny_classifier)(["a;\nb", "NA"])
    notice, summary = errors.splitlines()
    assert (status, notice) == (0, "crosshead: in.csv: taking the text from the column Text.")
    assert "none with warnings" in summary
    assert header[:6] == [
        "id",
        "",
        "Text",
        "predicted_label",
        "predicted_label_2",
        "predicted_score_2",
    ]
    assert [row[:6] for row in rows] == [
        ["007", "x", "a;\nb", "old", first.label, str(first.score)],
        ["-8", "", "", "", "", ""],
        ["9", "", "NA", "", last.label, str(last.score)],
    ]


@pytest.mark.parametrize("output", ["out.jsonl", "out.json"])
def test_records_keep_their_own_keys_and_types(classify_file, tmp_path, output):
    records = [{"text": "日本語", "n": 1.5, "more": {"a": [None]}}, {"text": "b", "other": True}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    classify_file("in.jsonl", output)
    text = (tmp_path / output).read_text()
    written = json.loads(text) if output == "out.json" else list(map(json.loads, text.splitlines()))
    assert [{key: one[key] for key in one if "predicted_" not in key} for one in written] == records
    assert all(one["predicted_label"] in one["predicted_scores"] for one in written)


def test_text_never_becomes_a_formula(classify_file, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join([*FORMULAS, "bell \a"]))
    for output in ("out.csv", "out.xlsx"):
        classify_file("in.txt", output)
    assert [row[0] for row in rows_of(tmp_path / "out.csv")[1:5]] == [f"'{one}" for one in FORMULAS]
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:5]
    assert [(cell.value, cell.data_type) for cell in cells] == [(one, "s") for one in FORMULAS]


def test_a_workbook_keeps_its_other_sheets_dates_and_formulas(classify_file, tmp_path):
    day, workbook = datetime.datetime(2024, 2, 1), openpyxl.Workbook()
    rows = [
        ["Report"],
        [],
        ["when", "text", "n", None],
        [day, "Good.", 2, "=C4*2"],
        [],
        [day, "=1+1", 3],
    ]
    for row in rows:
        workbook.active.append(row)
    workbook.active["B6"].data_type = "s"
    workbook.create_sheet("Notes").append(["Total", "=SUM(Sheet!C:C)"])
    workbook.save(tmp_path / "in.xlsx")
    assert classify_file("in.xlsx", "out.xlsx")[0] == 0
    written = openpyxl.load_workbook(tmp_path / "out.xlsx")
    for sheet in workbook:
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            copied = written[sheet.title][cell.coordinate]
            assert (copied.value, copied.data_type) == (cell.value, cell.data_type)
    added = [cell.value for cell in written["Sheet"]["E"]]
    assert (added[2], added[4]) == ("predicted_label", None)
    assert {added[3], added[5]} <= {"ham", "spam"}


@pytest.mark.parametrize(
    ("output", "message"),
    [("absent/out.csv", "cannot be written"), (".", "is a folder"), ("./in.csv", "also the input")],
)
def test_an_output_that_cannot_be_written_is_found_before_the_model_loads(
    command, tmp_path, output, message
):
    (tmp_path / "in.csv").write_text("text\nFine.\n")
    assert (
        message
        in command("classify", "--model", "./absent", "--input", "in.csv", "--output", output)[2]
    )
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_broken_row_far_down_spares_the_old_file_and_keeps_what_was_done(classify_file, tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n" + "1,Fine.\n" * 210 + "2,one,too many\n")
    (tmp_path / "out.csv").write_text("precious")
    status, _, errors = classify_file("in.csv", "out.csv")
    assert status == 1
    assert "in.csv, line 212: 3 cells" in errors
    assert "210 rows were finished, up to line 211" in errors
    assert (tmp_path / "out.csv").read_text() == "precious"
    assert len(rows_of(tmp_path / "out.partial.csv")) == 211
    status, _, errors = classify_file("in.csv", "out.csv", "--resume", "--on-error", "skip")
    assert (status, "210 from an earlier run, 1 skipped" in errors) == (0, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interruption_or_a_full_disk_says_how_far_it_got(
    classify_file, tmp_path, monkeypatch, fault
):
    lines = ["first", "second", fault]

    def write_or_fail(fields):
        if not isinstance(lines[0], str):
            raise lines[0]
        return lines.pop(0)

    monkeypatch.setitem(vars(TASKS["classify"]), "plain", write_or_fail)
    (tmp_path / "in.txt").write_text("Fine.\n" * 5)
    (tmp_path / "out.txt").write_text("precious")
    status, _, errors = classify_file("in.txt", "out.txt")
    assert status != 0
    assert "2 rows were finished" in errors
    assert (tmp_path / "out.txt").read_text() == "precious"
    assert (tmp_path / "out.partial.txt").read_text() == "first\nsecond\n"


def test_wide_rows_wait_in_smaller_groups(command, tiny_classifier, tmp_path, monkeypatch):
    sizes, carry_out = [], Task._carry_out
    monkeypatch.setattr("crosshead.cli.groups.HELD_CHARACTERS", 2500)
    monkeypatch.setattr(
        Task, "_carry_out", lambda *given: sizes.append(given[2]) or carry_out(*given)
    )
    (tmp_path / "in.csv").write_text("text,other\n" + f"Fine.,{'x' * 1000}\n" * 7)
    assert command("classify", "--model", tiny_classifier, "--input", "in.csv")[1].count("\n") == 7
    assert sizes == [3, 3, 1]


def test_a_workbook_that_could_not_be_closed_is_not_offered(classify_file, tmp_path, monkeypatch):
    save = openpyxl.Workbook.save

    def interrupted(workbook, path):
        save(workbook, path)
        raise KeyboardInterrupt

    monkeypatch.setattr(openpyxl.Workbook, "save", interrupted)
    (tmp_path / "in.txt").write_text("Fine.\n")
    status, _, errors = classify_file("in.txt", "out.xlsx")
    assert status == 130  # the interruption, and no earlier fault
    assert "partial" not in errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out.xlsx.unfinished"]


def test_a_text_past_the_limit_is_named_by_its_line(classify_file, tmp_path):
    (tmp_path / "in.txt").write_text("Fine.\n" * 3 + "a" * 2_000_001)
    assert "in.txt, line 4: A text of 2,000,001 characters" in classify_file("in.txt", "out.txt")[2]
