"""A classifier from few rows: cross-validation, its methods, rare classes and novelty."""

import json
import math
import random
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import CrossheadError
from crosshead.training.data.split import folds_of
from crosshead.training.few_examples import cross_validation, stage, tuning
from crosshead.training.few_examples.propagation import Neighbours, guess_labels
from crosshead.training.run import way

from . import toys

pytestmark = pytest.mark.usefixtures("short_tuning")


@pytest.fixture
def short_tuning(monkeypatch):
    monkeypatch.setattr(tuning, "FEWEST_STEPS", 2)
    monkeypatch.setattr(tuning, "PASSES", 1)


def train(data, out, model, **settings):
    return crosshead.train("classify", data, out, model=model, threads=1, **settings)


@given(st.lists(st.integers(0, 40), min_size=2, max_size=60), st.integers(0, 9))
def test_folds_keep_copies_together_and_spread_each_class(keys, seed):
    folds = folds_of(keys, [key % 3 for key in keys], 5, seed)
    assert len(set(folds)) > 1
    if len(set(keys)) >= 5:
        placed = set(zip(keys, folds, strict=True))
        assert len(placed) == len(set(keys))
        for name in range(3):
            counts = Counter(fold for key, fold in placed if key % 3 == name)
            assert (
                max(counts[fold] for fold in range(5)) - min(counts[fold] for fold in range(5)) <= 1
            )


def test_every_row_is_learned_from_and_scored(tmp_path, out, tiny_embedder):
    training = train(toys.classes(tmp_path / "a.csv", count=40), out, tiny_embedder)
    assert training.data["training_examples"] == training.scores["examples"] == 40
    low, high = training.scores["accuracy_interval"]
    assert low < training.scores["accuracy"] <= high
    assert "5-fold cross-validation" in (out / "README.md").read_text()


def test_no_method_sees_the_labels_that_it_is_scored_on(tmp_path, out, tiny_embedder, monkeypatch):
    """Changing the labels of one fold must change nothing that is predicted for that fold."""
    seen, real = [], stage.choose
    monkeypatch.setattr(
        stage, "choose", lambda one, deadline: seen.append(one) or real(one, deadline)
    )
    pile = toys.table(
        tmp_path / "pile.csv", ("text",), toys.rows(50, lambda draw: [toys.sentence(draw, "cat")])
    )
    train(toys.classes(tmp_path / "a.csv", count=30), out, tiny_embedder, unlabelled=pile)
    (first,), predicted = seen, []
    for _ in range(2):
        torch.manual_seed(0)
        again = cross_validation.CrossValidation(first.fitter, first.texts, first.features)
        again.tuner = first.tuner
        trial = again.trial(cross_validation.Method(10, True, True, True), math.inf)
        predicted.append([logits for *_, logits in trial.held])
        first.texts.targets[first.texts.labelled[first.texts.folds == 0]] ^= 1
    assert [torch.equal(*pair) for pair in zip(*predicted, strict=True)] == [True, *[False] * 4]


@pytest.mark.parametrize(("tolerance", "kept"), [(math.inf, True), (-1, False)])
def test_the_body_changes_only_if_tuning_is_kept(
    tmp_path, out, tiny_embedder, monkeypatch, tolerance, kept
):
    monkeypatch.setattr(stage, "TOLERANCE", tolerance)
    data = toys.classes(tmp_path / "a.csv", count=20)
    data.write_text(data.read_text() + "the cat,colour\n")  # with no mistake, it is not tried
    training = train(data, out, tiny_embedder)
    before, after = (crosshead.load_body(one)[0].state_dict() for one in (tiny_embedder, out))
    changed = {name.split(".")[1] for name in before if not torch.equal(before[name], after[name])}
    assert changed == ({"1"} if kept else set())
    assert (training.weights == "tuned") == training.settings["contrastive_tuning"] == kept


@pytest.mark.parametrize(
    ("labels", "named"),
    [(("topUp", "card_fee"), True), (("LABEL_0", "LABEL_1"), False), (("1", "2"), False)],
)
def test_only_names_that_say_something_are_examples(
    tmp_path, out, tiny_embedder, monkeypatch, labels, named
):
    monkeypatch.setattr(stage, "TOLERANCE", math.inf)
    training = train(toys.classes(tmp_path / "a.csv", labels, 20), out, tiny_embedder, freeze=True)
    assert training.settings["label_names"] == named


def test_guesses_follow_the_neighbours_where_the_head_is_wrong():
    angles = torch.cat([torch.linspace(0, 1, 40), torch.linspace(1.6, 2, 40)])
    features, truth = torch.stack([angles.cos(), angles.sin()], dim=1), (angles > 1.3).long()
    chances = torch.stack([0.8 - angles, angles - 0.8], dim=1).softmax(dim=1)
    known = torch.tensor([10, 35, 60])
    rows, classes = guess_labels(
        Neighbours(features), chances, known, truth[known], torch.arange(80)
    )
    assert (chances.argmax(dim=1) != truth)[rows].any()
    assert torch.equal(classes, truth[rows])


@pytest.mark.parametrize(
    ("settings", "count", "cross_validated"),
    [
        ({"minutes": 1}, 30, True),
        ({"minutes": 0.001}, 120, False),
        ({"valid_fraction": 0.2}, 30, False),
    ],
)
def test_minutes_do_not_force_a_fine_tune_on_few_rows(
    tmp_path, out, tiny_embedder, settings, count, cross_validated
):
    training = train(toys.classes(tmp_path / "a.csv", count=count), out, tiny_embedder, **settings)
    assert ("folds" in training.settings) == cross_validated


@pytest.mark.parametrize("settings", [{}, {"valid_fraction": 0.3}], ids=["folds", "held out"])
def test_a_rare_class_is_found_more_often(tmp_path, tiny_embedder, caplog, settings):
    """A third of the texts with "owl" are rare, and no others are."""
    draw = random.Random(0)
    rows = [(toys.sentence(draw, "owl"), "rare" if at % 3 == 0 else "usual") for at in range(60)]
    rows += [(toys.sentence(draw, "cat"), "usual") for _ in range(400)]
    data, found = toys.table(tmp_path / "a.csv", ("text", "label"), rows), []
    for balance in (None, False):
        train(
            data, tmp_path / str(balance), tiny_embedder, balance=balance, freeze=True, **settings
        )
        found.append(
            crosshead.evaluate("classify", data, tmp_path / str(balance))["by_label"]["rare"]
        )
    assert found[0]["recall"] > found[1]["recall"] + 20
    assert "lopsided: 440 rows of 'usual', and 20 of 'rare'" in caplog.text


@pytest.mark.parametrize("settings", [{}, {"valid_fraction": 0.3}, {"steps": 2}], ids=str)
def test_a_text_unlike_any_class_needs_review(tmp_path, out, tiny_embedder, settings):
    data = toys.classes(tmp_path / "a.csv", count=150)
    train(data, out, tiny_embedder, **settings)
    classify = crosshead.load(out)
    usual = classify(toys.rows(60, lambda draw: toys.sentence(draw, draw.choice(toys.ANIMALS))))
    strange = classify("five")
    assert sum(one.needs_review for one in usual) <= 9
    assert max(one.novelty for one in usual) < strange.novelty < 1
    assert (strange.needs_review, "unlike" in strange.warnings[0]) == (True, True)
    assert classify(["the cat", "five"])[1] == strange


def test_many_rows_are_still_held_out(tmp_path, out, tiny_embedder, monkeypatch):
    monkeypatch.setattr(way, "VALIDATED_ROWS", 50)
    monkeypatch.setattr(way, "VALIDATED_SCORES", 100)
    training = train(toys.classes(tmp_path / "a.csv", count=100), out, tiny_embedder)
    assert (training.data["training_examples"], training.data["validation_examples"]) == (90, 10)


def test_a_class_with_one_example_is_named_with_its_row(tmp_path, out, tiny_embedder, caplog):
    data = toys.classes(tmp_path / "a.csv", count=20)
    data.write_text(data.read_text() + "five and six,number\n")
    train(data, out, tiny_embedder, freeze=True)
    assert "just one example of 'number' (line 22)" in caplog.text
    assert "number" in crosshead.load(out)("five").scores


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 1}, "Leave out epochs"),
        ({"problem": "multi_label"}, "one label"),
        ({}, "no text that"),
    ],
)
def test_unlabelled_texts_that_cannot_be_used(tmp_path, data, out, settings, message):
    pile = toys.classes(tmp_path / "pile.csv", count=9) if settings else data
    with pytest.raises(CrossheadError, match=message):
        crosshead.train("classify", data, out, unlabelled=pile, **settings)


def test_a_long_tail_of_small_classes_is_not_few_rows(tmp_path, out, tiny_embedder, monkeypatch):
    monkeypatch.setattr(way, "VALIDATED_ROWS", 20)
    training = train(toys.classes(tmp_path / "a.csv", count=30), out, tiny_embedder, minutes=0.001)
    assert "folds" not in training.settings


def test_a_model_shared_without_its_texts_vectors_still_answers(tmp_path, out, tiny_embedder):
    train(toys.classes(tmp_path / "a.csv", count=20), out, tiny_embedder, freeze=True)
    before = crosshead.load(out)("the cat")
    (out / "novelty.safetensors").unlink()
    after = crosshead.load(out)("the cat")
    assert (after.scores, after.novelty) == (before.scores, None)


def test_a_stray_second_label_and_unreached_rows_are_named(tmp_path, out, tiny_embedder, caplog):
    labels = [*[["pet"], ["hue"]] * 15, ["pet", "hue"], *[[]] * 12]
    rows = ({"id": at, "data": "cat " * (at + 1), "label": own} for at, own in enumerate(labels))
    (data := tmp_path / "doccano.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert train(data, out, tiny_embedder).data["training_examples"] == 31
    assert "several labels only at line 31" in caplog.text
