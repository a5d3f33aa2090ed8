"""A cluster gives the very results of one process."""

import json
import random
import socket
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pyarrow
import pytest
from ray import cloudpickle

import crosshead
from crosshead.declarations import TASKS
from crosshead.declarations.result_schema import result_schema
from crosshead.errors import CrossheadError
from crosshead.ray.datasets import AddResults
from crosshead.tasks.group_runner import GroupRunner

ROWS = 1000


def texts(count):
    draw = random.Random(0)
    words = ["a", "cat", "red", "☃"]
    return [" ".join(draw.choices(words, k=draw.randrange(9))) for _ in range(count)]


def write_parts(count):
    Path("parts").mkdir()
    lines = [f"{at},{text}" + ",stray" * (at == 300) for at, text in enumerate(texts(count))]
    for part, own in enumerate([lines[:250], [], lines[250:]]):
        Path(f"parts/{part}.csv").write_text("\n".join(["id,text", *own]))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_two_nodes_of_which_one_is_killed(command, tiny_classifier):
    write_parts(ROWS)
    reviews = [*texts(300), None]
    rows = [{"id": at, "review": text} for at, text in enumerate(reviews)]
    Path("rows.json").write_text(json.dumps(rows))
    given = "classify", "--model", tiny_classifier, "--input", "parts", "--on-error", "skip"
    program = sys.executable, Path(__file__).with_name("two_nodes.py"), tiny_classifier
    run = subprocess.run([*program, *given, "--output", "shared"], capture_output=True, timeout=400)
    assert run.returncode == 0, run.stderr.decode()[-3000:]
    report = json.loads(Path("report.json").read_text())

    assert "1 skipped" in command(*given, "--output", "alone")[2]
    assert not report["status"]
    assert report["killed_after"] < ROWS * 0.9
    assert contents("shared") == contents("alone")

    expected = crosshead.load(tiny_classifier)(reviews)
    found = sorted(report["dataset"], key=lambda row: row["id"])
    assert [(row["predicted_label"], dict(row["predicted_scores"] or {})) for row in found] == [
        (one.label, one.scores) for one in expected
    ]
    assert "id, review" in report["no_column"]
    assert "No node has 2 CPUs" in report["too_many_threads"]
    assert {ip.removeprefix("::ffff:") for ip in report["listening"]} == {"127.0.0.1"}
    assert not [one for one in report["programs"] if "dashboard.py" in one]


@pytest.mark.large
def test_a_local_cluster_goes_on_from_a_run_without_one(command, tiny_classifier):
    write_parts(600)
    given = "classify", "--model", str(tiny_classifier), "--input", "parts", "--output"
    assert "--resume goes on" in command(*given, "a.parquet")[2]
    more = "a.parquet", "--on-error", "skip", "--resume", "--ray", "local"
    run = subprocess.run([sys.executable, "-m", "crosshead", *given, *more], capture_output=True)
    assert b"250 from an earlier run" in run.stderr
    assert all(line.startswith(b"crosshead: ") for line in run.stderr.splitlines())
    command(*given, "b.parquet", "--on-error", "skip")
    assert Path("a.parquet").read_bytes() == Path("b.parquet").read_bytes()


def test_what_a_cluster_cannot_serve_is_refused_at_once(command, tiny_classifier):
    Path("a.txt").write_text("a cat")
    given = "classify", "--model", tiny_classifier
    assert "needs a file" in command(*given, "--ray", "local", stdin=b"a cat")[2]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused.getsockname()[1]}", "ray://127.0.0.1", "locl"):
            status, _, errors = command(*given, "--input", "a.txt", "--ray", address)
            assert (status, f"cannot be reached at {address}" in errors) == (1, True)


def test_every_batch_has_the_same_types_whatever_its_rows(tiny_classifier):
    task = crosshead.load(tiny_classifier)
    step = AddResults(task.declaration, task.defaults, None, None, skips=True)
    good, blank, bad = (
        step(GroupRunner(task), pyarrow.table({"text": pyarrow.array([one], pyarrow.string())}))
        for one in ("a cat", None, "a" * 2_000_001)
    )
    assert good.schema == blank.schema == bad.schema
    (row,) = good.to_pylist(maps_as_pydicts="strict")
    fields = {f"predicted_{name}": one for name, one in asdict(task("a cat")).items()}
    assert row == {"text": "a cat", **fields, "predicted_error": None}
    assert "2,000,000" in bad["predicted_error"][0].as_py()
    step.skips = False
    with pytest.raises(CrossheadError, match="The row with 7"):
        step(GroupRunner(task), pyarrow.table({"text": [7]}))


@pytest.mark.parametrize("name", TASKS)
def test_every_tasks_columns_reach_an_actor(name):
    options = {"fields": ["name", "age:integer"]} if name == "extract" else {}
    sent = cloudpickle.loads(cloudpickle.dumps(TASKS[name]))
    assert result_schema(sent, options, True) == result_schema(TASKS[name], options, True)
