"""What a file held comes back as it was, in a form that its next reader takes."""

import csv
import json
import math
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from crosshead.data.reading import open_table


@pytest.fixture
def classify(command, tiny_classifier):
    def run(source, output):
        given = "--model", tiny_classifier, "--input", source, "--output", output
        status, _, errors = command("classify", *given)
        assert status == 0, errors
        return Path(output)

    return run


def records(path):
    return [json.loads(x, parse_constant=pytest.fail) for x in path.read_text().splitlines()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("price", ["1.234,50", "3.50"])
def test_a_csv_keeps_its_mark_and_its_decimal_commas(classify, encoding, price):
    Path("a.csv").write_text(f"text;price\ncafé one;{price}\n", encoding)
    written = classify("a.csv", "b.csv")
    assert written.read_text("utf-8").startswith("\ufeff") == (encoding != "utf-8")
    (row,) = csv.DictReader(written.read_text("utf-8-sig").splitlines(), delimiter=";")
    assert (row["price"], row["predicted_score"][1]) == (price, price[-3])


def test_parquet_with_nanoseconds_and_numbers_that_json_lacks(classify):
    time, span = pyarrow.time64("ns"), pyarrow.duration("ns")
    columns = {"text": ["a"], "at": pyarrow.array([1001], time), "for": pyarrow.array([1], span)}
    columns["seen"] = pyarrow.array([[1001]], pyarrow.list_(pyarrow.timestamp("ns")))
    columns |= {"most": [-math.inf], "all": [[1.5, math.nan]]}
    pyarrow.parquet.write_table(pyarrow.table(columns), "a.parquet")
    (row,) = records(classify("a.parquet", "b.jsonl"))
    assert (row["at"], row["seen"]) == ("00:00:00.000001", ["1970-01-01T00:00:00.000001"])
    assert (row["most"], row["all"]) == ("-Infinity", [1.5, None])
    assert open_table(classify("a.parquet", "b.xlsx")).sampled("most") == ["-inf"]


def test_a_folder_of_parquet_parts(classify):
    (folder := Path("parts/year=2024")).mkdir(parents=True)
    Path("parts/_SUCCESS").touch()
    for number in (10, 2):
        part = pyarrow.table({"text": [f"part {number}"]})
        pyarrow.parquet.write_table(part, folder / f"part.{number}.parquet")
    rows = records(classify("parts", "b.jsonl"))
    assert [(row["text"], row["year"]) for row in rows] == [("part 2", "2024"), ("part 10", "2024")]


def test_text_that_looks_like_a_workbooks_escape_stays(classify):
    texts = ["a _x0041_ b", "_x0041__x0042_", "a \b b"]
    Path("a.jsonl").write_text("\n".join(json.dumps({"text": one}) for one in texts))
    assert open_table(classify("a.jsonl", "b.xlsx")).sampled("text") == texts
    assert open_table(classify("b.xlsx", "c.xlsx")).sampled("text") == texts


@pytest.mark.parametrize("rows", [1, 2000])
def test_a_workbook_that_meets_a_full_disk_gives_one_line(tmp_path, tiny_classifier, rows):
    """A limit on the size of files stands in for the disk, and holds for temporary ones too."""
    (tmp_path / "a.txt").write_text("a cat\n" * rows)
    program = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)); "
    program += "from crosshead.cli import main; main()"
    given = "classify", "--model", tiny_classifier, "--input", "a.txt", "--output", "b.xlsx"
    command = sys.executable, "-B", "-c", program, *given
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert (run.returncode, "while writing b.xlsx" in line) == (1, True)
