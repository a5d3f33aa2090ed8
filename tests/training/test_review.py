"""`review`: wrong labels, duplicates that disagree, and the rows to label next."""

import csv
import json
import random

import openpyxl
import pytest
import torch

import crosshead
from crosshead import CrossheadError
from crosshead.training.data.corpus import read_files
from crosshead.training.reviewing.choosing import most_useful
from crosshead.training.run.settings import settings_of

from . import toys

HEADER, WRONG = ("id", "text", "label"), (5, 40, 77)
WORDS = {"pet": "cat", "hue": "red", "count": "six"}


def rows():
    draw, labels = random.Random(0), list(WORDS)
    made = [
        [at, toys.sentence(draw, *[WORDS[labels[at % 3]]] * 4), labels[at % 3]] for at in range(90)
    ]
    for at in WRONG:
        made[at][2] = labels[(at + 1) % 3]
    return made


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_table_comes_back_with_its_wrong_labels_on_top(command, tmp_path, tiny_embedder):
    own = [*rows(), [90, "", "pet"], [91, "=the cat cat cat", ""]]
    data = toys.table(tmp_path / "a.csv", HEADER, own)
    before = data.read_bytes()
    status, printed, _ = command("review", data, "--output", "out.csv", "--model", tiny_embedder)
    written = read(tmp_path / "out.csv")
    assert (status, data.read_bytes()) == (0, before)
    assert [row["id"] for row in written] == list(map(str, range(92)))
    worst = sorted(written, key=lambda row: -float(row["suspicion"]))[:3]
    assert {(int(row["id"]), row["suggested_label"]) for row in worst} == {
        (at, list(WORDS)[at % 3]) for at in WRONG
    }
    assert [int(row["id"]) for row in written if row["reason"]] == [*WRONG, 91]
    assert [written[-1][name] for name in ("text", "suggested_label", "label_next")] == [
        "'=the cat cat cat",
        "pet",
        "1",
    ]
    assert own[WRONG[0]][1] in printed


def test_a_row_is_judged_without_its_own_label_or_its_copies(tmp_path, tiny_embedder):
    own = [*rows(), *([at, "the owl owl", "pet"] for at in range(9))]
    found = crosshead.review(toys.table(tmp_path / "a.csv", HEADER, own), model=tiny_embedder)
    for row in own[90:]:
        row[2] = "hue"
    other = crosshead.review(toys.table(tmp_path / "a.csv", HEADER, own), model=tiny_embedder)
    assert max(found[-1].suspicion, other[-1].suspicion) > 0.5


def test_duplicates_that_disagree_name_each_other(tmp_path, tiny_embedder):
    own = [*rows(), [90, f" {rows()[0][1].upper()}", "hue"]]
    found = crosshead.review(toys.table(tmp_path / "a.csv", HEADER, own), model=tiny_embedder)
    assert "A duplicate on line 92 has hue." in found[0].reason
    assert "A duplicate on line 2 has pet." in found[-1].reason


def test_the_loop_goes_round_in_a_workbook(tmp_path, out, tiny_embedder):
    book = openpyxl.Workbook()
    for row in [("number", "note", "kind"), *rows()]:
        book.active.append(row)
    book.save(data := tmp_path / "a.xlsx")
    (pile := tmp_path / "pile.txt").write_text(
        "cat cat cat cat\nred cat red cat\nsix six six six\n"
    )
    checked = tmp_path / "checked.xlsx"
    found = crosshead.review(data, checked, model=tiny_embedder, unlabelled=pile, label_next=1)
    assert [(one.text, one.number) for one in found[90:]] == [("red cat red cat", 2)]
    book = openpyxl.load_workbook(checked)
    assert [cell.value for cell in book.active[92]][1:3] == ["red cat red cat", None]
    book.active["C92"] = "hue"
    book.save(checked)
    training = crosshead.train("classify", checked, out, model=tiny_embedder, freeze=True)
    assert (training.data["training_examples"], training.data["label_columns"]) == (91, ["kind"])


def test_several_labels(tmp_path, tiny_embedder):
    draw, choices = random.Random(0), (["cat"], ["red"], ["cat", "red"], ["six"]) * 30
    own = [[toys.sentence(draw, *words * 3), json.dumps(words)] for words in choices]
    own[2][1] = '["cat"]'
    found = crosshead.review(
        toys.table(tmp_path / "a.csv", ("text", "labels"), own), model=tiny_embedder
    )
    worst = max(found, key=lambda one: one.suspicion)
    assert (worst.number, worst.suggested_label) == (4, "cat,red")


def test_the_rows_to_label_are_doubtful_and_differ():
    features = torch.tensor([[1.0, 0], [1, 0.01], [0, 1], [-1, 0]])
    assert most_useful(torch.tensor([0.9, 0.8, 0.5, 0.01]), features, 2) == [0, 2]


def test_what_is_refused(tmp_path, out, tiny_embedder):
    data = toys.table(tmp_path / "a.csv", HEADER, rows())
    crosshead.train("classify", data, out, model=tiny_embedder, steps=1)
    prices = toys.table(
        tmp_path / "b.csv", HEADER[1:], [(text, at + 0.5) for at, text, _ in rows()]
    )
    for given, options, message in (
        (data, {"output": data}, "is also the input"),
        (data, {"output": tmp_path / "a.txt"}, "is a table"),
        (data, {"model": out}, "has learned its rows' labels"),
        (prices, {"output": tmp_path / "c.csv"}, "not numbers"),
    ):
        with pytest.raises(CrossheadError, match=message):
            crosshead.review(given, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv", "model"]


def test_a_head_on_a_tuned_body_cannot_judge_either(tmp_path, out, tiny_embedder):
    data = toys.table(tmp_path / "a.csv", HEADER, rows())
    crosshead.train("classify", data, tmp_path / "tuned", model=tiny_embedder, steps=1)
    crosshead.train("classify", data, out, model=tmp_path / "tuned", freeze=True)
    with pytest.raises(CrossheadError, match=f"began from .{tiny_embedder.name}"):
        crosshead.review(data, model=out)


def test_a_reviewed_csv_reads_as_the_file_did(tmp_path, tiny_embedder):
    """Its labels look like formulas, and their column has the name of one of review's own."""
    own = [(f"- {text}", "-ve" if label == "pet" else "+ve") for _, text, label in rows()]
    data, checked = toys.table(tmp_path / "a.csv", ("text", "reason"), own), tmp_path / "b.csv"
    crosshead.review(data, checked, model=tiny_embedder)
    before, after = (read_files("classify", one, settings_of({}))[0] for one in (data, checked))
    assert after.examples == before.examples


def test_an_added_row_that_nobody_ticked_is_unlabelled(tmp_path, tiny_embedder):
    own = [(text, "x" * (label == "pet"), "x" * (label == "hue")) for _, text, label in rows()]
    data, checked = toys.table(tmp_path / "a.csv", ("text", "pet", "hue"), own), tmp_path / "b.csv"
    (pile := tmp_path / "pile.txt").write_text("cat cat cat cat\n")
    columns = {"label_column": ["pet", "hue"]}
    crosshead.review(data, checked, model=tiny_embedder, unlabelled=pile, **columns)
    split = read_files("classify", checked, settings_of(columns))[0]
    assert (len(split.examples), split.skipped) == (90, 1)


def test_rows_are_added_where_a_formula_was_filled_down(tmp_path, tiny_embedder):
    book = openpyxl.Workbook()
    for row in [(*HEADER, "size"), *rows()]:
        book.active.append(row)
    book.active["D92"] = book.active["D99"] = "=LEN(B92)"
    book.save(data := tmp_path / "a.xlsx")
    (pile := tmp_path / "pile.txt").write_text("cat cat cat cat\n")
    crosshead.review(data, checked := tmp_path / "b.xlsx", model=tiny_embedder, unlabelled=pile)
    added = [cell.value for cell in openpyxl.load_workbook(checked).active[92]]
    assert added[1:4] == ["cat cat cat cat", None, "=LEN(B92)"]


def test_a_misspelt_label_gets_the_right_spelling_and_accuses_no_other_row(tmp_path, tiny_embedder):
    own = [*rows(), [90, "cat cat cat cat", "cuont"]]
    found = crosshead.review(toys.table(tmp_path / "a.csv", HEADER, own), model=tiny_embedder)
    assert found[-1].suggested_label == "count"
    assert "cuont" not in {one.suggested_label for one in found}
