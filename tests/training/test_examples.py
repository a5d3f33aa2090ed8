"""Users' files as examples: what is understood, what is skipped, and what is refused."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.training.data.corpus import passages
from crosshead.training.data.labels import problem_of
from crosshead.training.objectives import OBJECTIVES
from crosshead.training.run.settings import settings_of
from crosshead.training.train import read_corpus

from .. import published
from . import toys


def prepare(task, path, **settings):
    objective = OBJECTIVES[task](settings_of(settings))
    return objective, read_corpus(objective, path, torch.device("cpu"))[0]


def units_of(task, path, model, **settings):
    objective, corpus = prepare(task, path, valid=str(path), **settings)
    checkpoint = Checkpoint(model)
    objective.attach(checkpoint, checkpoint.tokenizer(), torch.device("cpu"))
    return objective, objective.all_units(corpus.train)


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["spam", "ham"], "one_label"),
        (["1", "2", "5"], "one_label"),
        (["-1", "1"], "one_label"),
        (["1.0", "0.0"], "one_label"),
        (list(map(str, range(77))), "one_label"),
        (["Billing, payments", "Returns", "Other"], "one_label"),
        ([["a"], ["b"]], "one_label"),
        (["[bug]", "[feature]"], "one_label"),
        (["a", "b", "a,b"], "multi_label"),
        (["a", "b", "c", "a; c"], "multi_label"),
        (["4", "27", "2", "4,27", "2,4,27"], "multi_label"),
        (["['a', 'b']", "[]"], "multi_label"),
        ([["a", "b"], ["b"]], "multi_label"),
        (["['a' 'b']", "['a']"], "multi_label"),
        (["[3 4]", "[3]"], "multi_label"),
        (["[red, blue]", "green", "pink"], "one_label"),
        (["0.5", "3.25", "4"], "regression"),
        (list(map(str, range(18, 90))), "regression"),
        ([f"{n // 10},{n % 10}" for n in range(50)], "regression"),
    ],
)
def test_what_a_column_of_labels_means(cells, problem):
    assert problem_of(cells * 5, "a.csv") == problem


@pytest.mark.parametrize("cells", [["1", "2", "1,2"], ["a,b", "b,c", "a,c"]])
def test_where_that_is_unclear_it_asks(cells):
    with pytest.raises(CrossheadError, match=r"may be several labels or .*problem="):
        problem_of(cells * 5, "a.csv")


def test_spellings_of_a_label_are_one_class_but_signs_count(tmp_path):
    labels = ["Spam", "spam ", "spam", "C", "C#", "C++", "NA", "null", "007"]
    rows = [(f"some text {at}", label) for at, label in enumerate(labels * 3)]
    objective, _ = prepare("classify", toys.table(tmp_path / "a.csv", ("text", "label"), rows))
    assert objective.labels == ["007", "C", "C#", "C++", "NA", "null", "spam"]


def test_rows_with_no_label_or_no_text_are_skipped_and_counted(tmp_path, caplog):
    rows = [(f"some text {at}", "ab"[at % 2]) for at in range(20)]
    rows[4:4] = [("not yet labelled", ""), (" ", "a"), ("nor this one", " ")]
    _, corpus = prepare("classify", toys.table(tmp_path / "a.csv", ("text", "label"), rows))
    assert (corpus.train.skipped, len(corpus.train.examples)) == (3, 20)
    assert "skipped 2 rows with no label, the first at line 6" in caplog.text


@given(st.integers(0, 1000))
def test_validation_takes_no_copy_of_a_training_text_and_no_classs_last_example(tmp_path, seed):
    rows = [(f"some text {at % 60}", f"class {min(at % 60, 20)}") for at in range(120)]
    data = toys.table(tmp_path / "a.csv", ("text", "label"), rows)
    _, corpus = prepare("classify", data, seed=seed, valid_fraction=0.3)
    train, valid = corpus.train.examples, corpus.valid.examples
    assert (len(train), len(valid)) == (84, 36)
    assert not {one.input for one in train} & {one.input for one in valid}
    assert len({one.expected[0] for one in train}) == 21


def lines(count, line):
    return "".join(line.format(at=at, odd=at % 2) + "\n" for at in range(count))


GOOD = "text,label\n" + lines(12, "some text {at},class {odd}")


TAGGED = lines(9, '{{"tokens": ["a"], "tags": ["O"]}}') + '{"tokens": ["a", "b"], "tags": ["O"]}'
ASKED = "question,context,answer\n" + lines(9, "who?,it is Ada,Ada") + "who?,it is Ada,Bo\n"
SCORED = "text,score\n" + lines(12, "some text,{at}.5") + "more,n/a\n"


def labelled(label, count=12):
    return "text,label\n" + lines(count, "some text {at}," + label)


@pytest.mark.parametrize(
    ("task", "name", "content", "message"),
    [
        ("classify", "a.csv", labelled("a"), "a.csv, line 2: .*only one class"),
        ("classify", "a.csv", labelled("a{odd}", 4), "a.csv has too few rows"),
        ("classify", "a.csv", labelled("id{at}"), "12 different labels in 12 rows"),
        ("classify", "a.csv", labelled("$1{odd}.50"), "looks like an amount"),
        ("classify", "a.csv", labelled('"1{odd},750"'), "'10,750' looks like an amount"),
        ("classify", "a.csv", SCORED, "a.csv, line 14: 'n/a' is not a number"),
        ("tag", "a.jsonl", TAGGED, "a.jsonl, line 10: 2 words but 1 tags"),
        ("tag", "a.conll", lines(9, "word\tO\n"), "a.conll, line 1: .*1 different tag,"),
        ("answer", "a.csv", ASKED, "a.csv, line 11: the answer 'Bo' is not in its context"),
        ("translate", "a.txt", lines(12, "some text"), "target_file="),
        ("generate", "a.txt", "Too little.", "too few rows"),
    ],
)
def test_bad_data_is_reported_before_any_model_is_loaded(
    tmp_path, out, task, name, content, message
):
    (tmp_path / name).write_text(content)
    with pytest.raises(CrossheadError, match=message):
        crosshead.train(task, tmp_path / name, out, model="./no-such-model")
    assert not out.exists()


@pytest.mark.parametrize(
    ("task", "suffix", "known", "new", "place"),
    [
        ("classify", "csv", GOOD, "text,label\nsome text,CLASS 0\nmore,new\n", "line 3: the label"),
        ("tag", "conll", lines(9, "a\tO\nb\tB-X\n"), "b\tI-X\n\nc\tB-new\n", "line 3: the tag"),
    ],
)
def test_a_label_seen_only_in_validation(tmp_path, task, suffix, known, new, place):
    (tmp_path / f"a.{suffix}").write_text(known)
    (tmp_path / f"b.{suffix}").write_text(new)
    with pytest.raises(CrossheadError, match=f"b.{suffix}, {place} 'new' is not in"):
        prepare(task, tmp_path / f"a.{suffix}", valid=str(tmp_path / f"b.{suffix}"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "no option epoch"),
        ({"minutes": 0}, "minutes is a number"),
        ({"learning_rate": float("nan")}, "learning_rate is a number"),
        ({"scratch": "huge"}, "one of tiny, base"),
        ({"scratch": "tiny", "model": "other"}, "model= or scratch="),
        ({"scratch": "tiny", "freeze": True}, "no trained body"),
        ({"target_file": "a.de"}, "target_file is for"),
    ],
)
def test_bad_settings(data, out, settings, message):
    with pytest.raises(CrossheadError, match=message):
        crosshead.train("classify", data, out, **settings)


def test_tags_stay_aligned_past_words_that_yield_no_token(tmp_path):
    sentence = "-DOCSTART-\tO\n\n\u200b\tB-X\nThiruvananthapuram\tI-LOC\n#\tO\nAda\tB-PER\n\n"
    (tmp_path / "a.conll").write_text(sentence * 8, encoding="utf-8")
    objective, units = units_of("tag", tmp_path / "a.conll", published.SENTIMENT)
    one = units[0]
    assert [objective.labels[target] for target in one.targets] == ["I-LOC", "O", "B-PER"]
    assert [objective.tokenizer.decode([token]) for token in one.ids[one.wanted]][1:] == [
        "#",
        "ada",
    ]


@pytest.mark.parametrize(
    ("answers", "before"),
    [
        ([{"text": "Ada Lovelace", "answer_start": 35}], "was"),
        ({"text": ["Ada Lovelace"], "answer_start": [34]}, "was"),  # one out, as is common
        ("ada  lovelace", "not"),
    ],
)
def test_an_answer_is_learned_at_its_stated_place(tmp_path, answers, before):
    row = {"question": "Who?", "context": "It is not Ada Lovelace, but it was Ada Lovelace."}
    rows = [{**row, "answers": answers}] * 8 + [{**row, "answers": []}, {**row, "answers": ""}]
    objective, units = units_of(
        "answer", toys.records(tmp_path / "a.jsonl", rows), published.SENTIMENT
    )
    start, end = units[0].wanted[units[0].targets]
    assert (
        objective.tokenizer.decode(units[0].ids[start - 1 : end + 1].tolist())
        == f"{before} ada lovelace"
    )
    assert (len(units), units[-1].targets.tolist()) == (9, [0, 0])


@given(st.text("ab \n", max_size=300), st.integers(2, 50))
def test_passages_lose_nothing(text, longest):
    parts = list(passages(text, longest))
    assert "".join(parts) == text
    assert max(map(len, parts)) <= longest


@pytest.mark.parametrize(("gap", "ends"), [("\n", 200), ("\n\n", 1)])
def test_lines_each_end_but_paragraphs_are_one_text(tmp_path, gap, ends):
    (tmp_path / "a.txt").write_text(gap.join(["To be, or not to be."] * 200))
    objective, units = units_of("generate", tmp_path / "a.txt", "distilbert/distilgpt2")
    assert sum(one.targets.tolist().count(objective.end_token()) for one in units) == ends


@pytest.mark.usefixtures("small")
def test_a_model_stores_its_columns(command, tmp_path, out):
    def make(draw):
        kind = draw.choice(["cat", "red"])
        return toys.sentence(draw), toys.sentence(draw, kind), "x" + draw.choice("ab"), kind

    data = toys.table(
        tmp_path / "a.csv", ("text", "Details", "label", "Queue"), toys.rows(200, make)
    )
    columns = "--column", "details", "--label-column", "queue"
    schedule = "--scratch", "tiny", "--steps", 80, "--learning-rate", 0.01
    assert command("train", "classify", data, "--out", out, *columns, *schedule)[0] == 0
    assert crosshead.evaluate("classify", data, out)["accuracy"] == 100

    new = toys.table(tmp_path / "b.csv", ("DETAILS", "text"), [("a very red", "the big cat")])
    for options, label in (((), "red"), (("--column", "text"), "cat")):
        _, output, _ = command("classify", "--model", out, "--input", new, "--json", *options)
        assert json.loads(output)["label"] == label


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("['Food, drink', \"Bob's\"]", ["Bob's", "Food, drink"]),
        ("['a' 'b']", ["a", "b"]),
        ("[3 14]", ["3", "14"]),
    ],
)
def test_lists_as_programs_write_them_into_cells(tmp_path, cell, labels):
    rows = [(f"some text {at}", cell if at % 2 else "[]") for at in range(20)]
    objective, _ = prepare("classify", toys.table(tmp_path / "a.csv", ("text", "label"), rows))
    assert (objective.problem, objective.labels) == ("multi_label", labels)


def test_a_column_for_each_label(command, tmp_path, out):
    def make(draw):
        chosen = draw.sample(["cat", "red", "five"], draw.randint(1, 2))
        return toys.sentence(draw, *chosen), int("cat" in chosen), "x" * ("red" in chosen)

    data = toys.table(tmp_path / "a.csv", ("text", "animal", "colour"), toys.rows(80, make))
    labels = "--label-column", "animal", "--label-column", "colour"
    assert command("train", "classify", data, "--out", out, *labels)[0] == 0
    assert crosshead.load(out)("the very red").labels == ["colour"]
    assert crosshead.evaluate("classify", data, out)["f1"] > 95
    data.write_text(data.read_text() + "one more,2,\n")
    assert "line 82: animal holds '2'" in command("evaluate", "classify", data, "--model", out)[2]


def test_questions_on_one_context_stay_on_one_side(tmp_path):
    rows = [(f"who {at}?", f"it is Ada {at % 12}", "Ada") for at in range(120)]
    _, corpus = prepare(
        "answer", toys.table(tmp_path / "a.csv", ("question", "context", "answer"), rows)
    )
    train, valid = (
        {one.input[1] for one in part.examples} for part in (corpus.train, corpus.valid)
    )
    assert (len(train), len(valid)) == (10, 2)


def test_validating_on_the_training_texts_is_warned_of(data, caplog):
    prepare("classify", data, valid=str(data))
    assert "200 of the 200 validation texts are training texts" in caplog.text
