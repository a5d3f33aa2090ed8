"""A run that is killed at any moment goes on to the very bytes of an unbroken one."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

import crosshead
from crosshead.data.draft import Draft
from crosshead.data.reading import open_table
from crosshead.tasks.group_runner import GroupRunner

from .. import tiny

# Forks the command, to pay for its imports once. Each child sends itself SIGKILL at a random call
# of a function, counted from its first result, and the next resumes.
KILLER = """
import gc, json, os, random, signal, sys, pandas, pydantic.main, typer
import crosshead.data.workbook_writer, crosshead.data.workbook, crosshead.data.parquet_writer
crosshead.load("t5", "generate", threads=1)("a", max_new_tokens=1)
crosshead.load(sys.argv[2], threads=1)("a")
import crosshead.cli
from crosshead.cli import bulk, groups, journal, main
crosshead.cli.application = lambda built=typer.main.get_command(crosshead.cli.application()): built
journal.COMMIT_SECONDS, groups.GROUP_INPUTS, draw, add = 0, 5, random.Random(0), journal.Journal.add

def doomed(calls, once_one_is_kept):
    def count(frame, event, argument):
        nonlocal calls
        if (calls := calls - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
    def add_and_count(*given):
        once_one_is_kept or sys.setprofile(count)
        add(*given)
        sys.setprofile(count)
    journal.Journal.add = add_and_count

gc.freeze()
for arguments in json.loads(sys.argv[1]):
    for turn, calls in enumerate([draw.randrange(300), draw.randrange(6000), None]):
        if not (child := os.fork()):
            sys.argv = ["crosshead", *arguments, "--resume"]
            calls is None or doomed(calls, turn)
            try:
                main()
            except SystemExit as end:
                print(end.code or '', file=sys.stderr, flush=True)
                os._exit(bool(end.code))  # without a second of clearing up
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status == (0 if calls is None else -signal.SIGKILL), (arguments, calls, status)
"""


@pytest.fixture
def source(tmp_path):
    draw, path = random.Random(0), tmp_path / "in.csv"
    texts = (
        " ".join(draw.choices(["a", "cat", "red", "☃"], k=draw.randrange(9))) for _ in range(90)
    )
    path.write_text("id,text\n" + "".join(f"{at},{one}\n" for at, one in enumerate(texts)))
    return path


def test_every_format_after_kills(command, source, tmp_path, tiny_classifier, monkeypatch):
    monkeypatch.setattr("crosshead.cli.groups.GROUP_INPUTS", 5)
    tiny.write(Path("t5"), "t5")
    Path("in.md").write_text("".join(f"Line {at}.\n\n" for at in range(30)))
    assert (
        command("classify", "--model", tiny_classifier, "--input", source, "--output", "in.xlsx")[0]
        == 0
    )
    classify = "classify", "--model", str(tiny_classifier), "--input"
    runs = {
        f"a.{one}": [*classify, "in.csv"]
        for one in ("csv", "tsv", "json", "jsonl", "txt", "xlsx", "parquet")
    }
    runs |= {
        "b.xlsx": [*classify, "in.xlsx"],
        "b.csv": [*classify, "in.csv", "--precision", "float32"],
    }
    Path("parts").mkdir()
    for part in ("1.csv", "2.csv"):
        shutil.copy(source, Path("parts", part))
    runs["folder"] = [*classify, "parts"]
    runs["a.npy"] = ["embed", *classify[1:], "in.csv"]
    runs["a.md"] = ["translate", "--model", "t5", "--input", "in.md", "--to", "de"]
    runs["a.md"] += "--max-new-tokens", "3", "--no-check"
    for folder in ("whole", "killed"):
        Path(folder).mkdir()
    for name, arguments in runs.items():
        assert command(*arguments, "--threads", 1, "--output", f"whole/{name}")[0] == 0
    given = [[*own, "--threads", "1", "--output", f"killed/{name}"] for name, own in runs.items()]
    program = sys.executable, "-c", KILLER, json.dumps(given), tiny_classifier
    run = subprocess.run(program, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()[-2000:]
    for name in runs.keys() - {"a.md"}:  # a document's last line does not count them
        assert f"from an earlier run. The output is in killed/{name}" in run.stderr.decode()
    whole, killed = (
        {x.relative_to(one): x.is_dir() or x.read_bytes() for x in Path(one).rglob("*")}
        for one in ("whole", "killed")
    )
    assert killed == whole


@pytest.fixture
def stopped(command, source, tiny_classifier, tmp_path):
    """The arguments of a run that has stopped at a bad last row."""
    source.write_text(source.read_text() + "90,a cat\n" * 120 + "91,one,too many\n")
    shutil.copytree(tiny_classifier, "model")
    arguments = "classify", "--model", "model", "--input", source, "--output", "out.csv"
    assert "--resume goes on" in command(*arguments)[2]
    return *arguments, "--on-error", "skip"


@pytest.mark.parametrize("change", ["input", "model", "options"])
def test_a_change_is_refused_and_loses_nothing(command, stopped, source, change):
    path = {"input": source, "model": Path("model/config.json"), "options": source}[change]
    before, more = path.read_bytes(), ["--min-score", 0.5] * (change == "options")
    path.write_bytes(before + b"\n" * (change != "options"))
    status, _, errors = command(*stopped, "--resume", *more)
    assert (status, f"other {change}" in errors) == (1, True)
    path.write_bytes(before)
    assert "210 from an earlier run" in command(*stopped, "--resume")[2]


def test_an_embedders_pooling_is_part_of_the_model(command, stopped, tiny_embedder):
    shutil.copytree(tiny_embedder, "embedder")
    given = "embed", "--model", "embedder", "--input", "in.csv", "--output", "a.npy", "--resume"
    assert "--resume goes on" in command(*given)[2]
    with next(Path("embedder").glob("*_Pooling/config.json")).open("a") as settings:
        settings.write(" ")
    assert "another model" in command(*given)[2]


def test_a_bad_input_does_not_have_the_others_prepared_again_and_again(
    tiny_classifier, monkeypatch
):
    task, prepared = crosshead.load(tiny_classifier), []
    tokenize = task.tokenize
    monkeypatch.setattr(task, "tokenize", lambda *given: prepared.append(1) or tokenize(*given))
    outcomes = GroupRunner(task).run(["a cat"] * 50 + [7, "red"] * 25)
    assert [isinstance(one, dict) for one in outcomes] == [True] * 50 + [False, True] * 25
    assert len(prepared) <= 200


def test_a_line_that_was_cut_short_is_done_again(command, stopped):
    journal = Path("out.csv.unfinished/results.jsonl")
    journal.write_bytes(journal.read_bytes()[:-9] + b"\0" * 9)
    assert "from an earlier run" in command(*stopped, "--resume")[2]
    resumed = Path("out.csv").read_bytes()
    assert "from an earlier run" not in command(*stopped)[2]
    assert Path("out.csv").read_bytes() == resumed


def test_a_second_run_and_a_pipe_are_refused(command, stopped, tmp_path):
    draft = Draft(tmp_path / "out.csv")
    assert "Another run is in progress" in command(*stopped)[2]
    draft.discard()
    assert "210 from an earlier run" in command(*stopped, "--resume")[2]
    assert "needs files" in command("classify", "--resume", stdin=b"Fine.")[2]


def test_each_kind_of_bad_row_is_skipped_in_its_place(command, tiny_classifier):
    lines = [
        '{"text": [1]}',
        '{"text": "a"}',
        '{"text": "b',
        '{"text": "\\ud800"}',
        '{"text": "c"}',
    ]
    Path("in.jsonl").write_text("\n".join(lines))
    given = "--model", tiny_classifier, "--input", "in.jsonl", "--on-error", "skip", "--output"
    assert "3 skipped" in command("classify", *given, "out.csv")[2]
    rows = [row.cells for row in open_table(Path("out.csv")).rows]
    assert [bool(row["predicted_label"]) for row in rows] == [False, True, False, False, True]
    assert [row["predicted_error"][:16] for row in rows] == [
        f"in.jsonl, line {at}" if at in (1, 3, 4) else "" for at in range(1, 6)
    ]
    command("embed", *given, "out.npy")
    assert numpy.isnan(numpy.load("out.npy")).all(axis=1).tolist() == [
        True,
        False,
        True,
        True,
        False,
    ]
