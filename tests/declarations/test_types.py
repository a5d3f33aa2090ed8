"""What a type checker, and so an editor, knows of the public interface."""

import re
from pathlib import Path

from mypy import api

from crosshead.declarations import TASKS

ROOT = Path(__file__).parents[2]
PROGRAM = """
from typing import assert_type
import crosshead

translate = crosshead.load("name", task="translate")
assert_type(translate("Hi", target="de").text, str)
translate("Hi", beems=4)  # wrong
translate("Hi", beams="4")  # wrong
translate("Hi", labels=["a"])  # wrong
translate("Hi", target="de").label  # wrong
assert_type(translate(["Hi"], progress=False), list[crosshead.Generation])
assert_type(next(translate.iterate(iter(["Hi"]), total=1)), crosshead.Generation)
translate.iterate(["Hi"], beems=4)  # wrong

classify = crosshead.load("name", "classify", threads=2, labels=["a"])
assert_type(classify(("a", "b")).label, str | None)
assert_type(classify(["a", ("a", "b")])[0].scores, dict[str, float])
answer = crosshead.load(task="answer")
assert_type(answer(question="a", context="b", top_k=1), crosshead.Answer)
assert_type(answer(["a"], "b"), list[crosshead.Answer])
answer("a", "b", beams=1)  # wrong
crosshead.load(task="generate").stream("a", stop=["."], seed=1)
crosshead.load(task="generate").stream("a", sede=1)  # wrong

crosshead.load("name")("a", anything=1).label
crosshead.load("name", task=input(), beams=2)
crosshead.load("name", task="translate", beems=4)  # wrong
assert_type(crosshead.train("tag", "a.csv", out="b", learning_rate=0.1).steps, int)
crosshead.train("tag", "a.csv", out="b", learning_rat=0.1)  # wrong
crosshead.evaluate("translate", "a.csv", target="de", column="a", threads=1)
crosshead.evaluate("translate", "a.csv", colum="a")  # wrong
crosshead.view("name", "a", target="de", layers=[1]).weights()
crosshead.view("name", "a", tarjet="de")  # wrong
"""


def test_mypy_accepts_right_calls_and_rejects_wrong_ones(tmp_path, monkeypatch):
    lines = PROGRAM.splitlines() + [
        f"assert_type(crosshead.load(task={name!r}), crosshead.{task.task_class.__name__})"
        for name, task in TASKS.items()
    ]
    (tmp_path / "program.py").write_text("\n".join(lines))
    monkeypatch.chdir(ROOT)  # for the project's settings, and the cache that `make lint` leaves
    monkeypatch.setenv("MYPYPATH", "src")
    report, _, _ = api.run([str(tmp_path / "program.py")])
    rejected = {lines[int(at) - 1] for at in re.findall(r"program\.py:(\d+): error", report)}
    assert rejected == {line for line in lines if line.endswith("# wrong")}, report
