"""Folders of parts, in and out, and Parquet as an output."""

import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from crosshead.data.arrow_columns import with_results
from crosshead.declarations import TASKS
from crosshead.declarations.result_schema import result_schema


@pytest.fixture
def classify(command, tiny_classifier):
    def run(source, output, *more):
        given = "--model", tiny_classifier, "--input", source, "--output", output
        return command("classify", *given, *more)[2]

    return run


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


@pytest.mark.parametrize(
    "files",
    [
        {"2.csv": "id,text\n007,a cat\n", "5.csv": "id,text\n", "10.CSV": "text;id\nred;8\n"},
        {"2.jsonl": '{"id": "007", "text": "a cat"}', "3.jsonl": "", "10.jsonl": '{"text": "red"}'},
    ],
)
def test_each_part_comes_back_as_it_would_alone(classify, files):
    write({f"in/{name}": content for name, content in files.items()} | {"in/_SUCCESS": ""})
    assert "2 rows" in classify("in", "out")
    first, _, last = files
    assert {path.name for path in Path("out").iterdir()} == {first, last}
    for name in (first, last):
        classify(f"in/{name}", name)
        assert Path("out", name).read_bytes() == Path(name).read_bytes()
    classify("in", "all.json")
    assert [row["text"] for row in json.loads(Path("all.json").read_text())] == ["a cat", "red"]
    assert "already has files" in classify("in", "out")
    assert "Write outside" in classify("in", "in/out.csv")


def test_a_fault_names_its_part_and_the_folder_is_resumed(classify):
    write(
        {
            "in/a.csv": "id,text\n" + "1,a cat\n" * 300,
            "in/b.csv": "id,text\n" + "2,red\n" * 300 + "3,a,b",
        }
    )
    assert "in/b.csv, line 302" in classify("in", "out")
    assert "600 from an earlier run" in classify("in", "out", "--resume", "--on-error", "skip")
    assert sorted(map(str, Path().glob("out*"))) == ["out"]
    write({"in/b.csv": "id,review\n2,red\n"})
    assert "has the columns id, review" in classify("in", "other.csv")


def test_parts_as_spark_and_the_hub_leave_them(classify):
    row = {"text": "a cat", "replies": [{"text": "red"}, {"text": "a"}]}
    write({"in/1.json": json.dumps(row), "in/2.json": json.dumps(row), "in/README.md": "About."})
    assert "2 rows" in classify("in", "out.v2/")
    assert json.loads(Path("out.v2/1.json").read_text()).items() >= row.items()
    assert "Give a file" in classify("in/1.json", "other/")
    write({"one/1.csv": "text\na cat\n", "one/2.csv": "review\nred\n"})
    assert "has the columns review" in classify("one", "a.csv")


def test_parquet_keeps_its_own_columns_exactly(classify):
    own = pyarrow.table(
        {
            "text": ["a cat", None] * 700,
            "at": pyarrow.array(range(1400), pyarrow.timestamp("ns", "Europe/Paris")),
            "small": pyarrow.array([1, None] * 700, pyarrow.int8()),
        }
    )
    Path("in/year=2024").mkdir(parents=True)
    for part in range(2):
        pyarrow.parquet.write_table(own.slice(part * 1100, 1100), f"in/year=2024/{part}.parquet")
    classify("in", "all.parquet"), classify("in", "out"), classify("in", "all.jsonl")
    expected = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    for output in ("all.parquet", "out"):
        found = pyarrow.parquet.read_table(output)
        assert found.select(own.column_names).equals(own)
        assert set(map(str, found["year"].to_pylist())) == {"2024"}
        assert found["predicted_score"].to_pylist() == [one["predicted_score"] for one in expected]


def test_parquet_from_json_takes_its_types_from_the_first_rows(classify):
    rows = [{"text": "a cat", "count": 1, "mixed": one, "tags": ["a"]} for one in (1, "x")] * 150
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    classify("a.jsonl", "a.parquet")
    first = pyarrow.parquet.read_table("a.parquet").to_pylist()[0]
    assert (first["count"], first["mixed"], first["tags"]) == (1, "1", '["a"]')
    Path("a.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"text": "a", "count": 1.5}])))
    errors = classify("a.jsonl", "b.parquet")
    assert ("line 301: count is 1.5" in errors, "rename b.parquet.unfinished" in errors) == (
        True,
        True,
    )
    assert len(pyarrow.parquet.read_table("b.partial.parquet")) == 300
    Path("b.parquet.unfinished").rename("b.jsonl.unfinished")
    assert "301 from an earlier run" in classify("a.jsonl", "b.jsonl", "--resume")


def test_a_part_that_cannot_be_scored_is_named(classify):
    write({"packed/a.csv.gz": "x", "in/_SUCCESS": ""})
    for source, *more in (["packed"], ["packed", "--format", "csv"], ["packed/a.csv.gz"]):
        assert "a.csv.gz is compressed" in classify(source, "a.csv", *more)
    for name in ("text", "title"):
        pyarrow.parquet.write_table(pyarrow.table({name: ["a cat"]}), f"in/{name}.parquet")
    assert "title.parquet, row 1 has no column text" in classify("in", "a.csv")


def test_vectors_say_which_commit_made_them(command):
    errors = command("embed", "A cat.", "--output", "a.parquet")[2]
    found = pyarrow.parquet.read_table("a.parquet")
    name, _, commit = found.schema.metadata[b"crosshead.model"].decode().partition("@")
    assert (name, len(commit), commit in errors) == (TASKS["embed"].default_model, 40, True)
    assert found["predicted_vector"].type == pyarrow.list_(pyarrow.float32())


def test_extracted_fields_have_their_types():
    options = {
        "fields": ["name", "age:integer", "paid:boolean", "items:list", "mood:a|b", "order:number"]
    }
    schema = result_schema(TASKS["extract"], options, skips=False)
    result = {"name": "A", "age": 10**30, "paid": True, "items": ["x"], "mood": "a", "warnings": []}
    result["order"] = 10**18 + 1
    names = {name: name for name in schema.names}
    (row,) = with_results(pyarrow.table({"id": [1]}), [result], schema, names).to_pylist()
    assert [row[name] for name in list(result)[:5]] == ["A", None, True, ["x"], "a"]
    assert row["order"] == 1e18
    assert "too large" in row["warnings"][0]
