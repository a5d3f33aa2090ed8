"""Knowing when not to answer: intervals, thresholds, `min_score` and `evaluate --output`."""

import csv
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import crosshead
from crosshead import CrossheadError
from crosshead.evaluation import metrics
from crosshead.evaluation.confusion import confusion_picture

from ..training import toys

TEXTS = ["a cat", "the old dog", "Why?", "12345", "zzz z"]


@given(st.lists(st.booleans(), min_size=1))
def test_the_interval_is_wilsons(hits):
    expected = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    assert metrics.interval(hits) == pytest.approx([100 * one for one in expected], abs=0.01)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 20)), min_size=1), st.integers(2, 99))
def test_a_threshold_is_the_lowest_that_gives_the_precision(rows, wanted):
    def answered(least):
        return [hit for hit, score in rows if score / 16 >= least]

    (found,) = metrics.thresholds([hit for hit, _ in rows], [one / 16 for _, one in rows], wanted)
    scores = (score / 16 for _, score in rows)
    good = [one for one in scores if 100 * sum(answered(one)) >= wanted * (len(answered(one)) + 1)]
    assert found["min_score"] == min(good, default=None)
    assert found["coverage"] == pytest.approx(100 * len(answered(min(good, default=9))) / len(rows))


@pytest.mark.parametrize("several", [False, True])
def test_min_score_leaves_the_rest_unlabelled(tiny_classifier, several):
    classify = crosshead.load(tiny_classifier, multi_label=several)
    plain = classify(TEXTS)
    least = sorted(one.score for one in plain)[2]
    for before, after in zip(plain, classify(TEXTS, min_score=least), strict=True):
        is_sure = before.score >= least
        assert (after.label, after.needs_review) == (before.label if is_sure else None, not is_sure)
        assert (after.scores, after.novelty) == (before.scores, None)
        assert is_sure or (after.runner_up, after.labels) == (before.label, [] if several else None)
    assert sum(one.score < least for one in plain) == 2


def test_evaluate_writes_each_row_and_goes_on_past_a_new_label(command, tmp_path, tiny_classifier):
    results = crosshead.load(tiny_classifier)(TEXTS)
    labels = [results[0].label, results[1].runner_up, "<eggs>", "", "<Eggs>"]
    data = toys.table(tmp_path / "a.csv", ("text", "label"), zip(TEXTS, labels, strict=True))
    status, printed, errors = command(
        "evaluate", "classify", data, "--model", tiny_classifier, "--output", "out.csv"
    )
    assert (status, "25.00" in printed, "never predicts <eggs>, so" in errors) == (0, True, True)
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["predicted_correct"] for row in rows] == ["True", "False", "False", "", "False"]
    assert (rows[1]["predicted_label"], rows[1]["predicted_runner_up"]) == (
        results[1].label,
        labels[1],
    )
    assert "<eggs>" in ElementTree.parse(tmp_path / "out.confusion.svg").getroot().itertext()
    with pytest.raises(CrossheadError, match="also the input"):
        crosshead.evaluate("classify", data, tiny_classifier, output=data)


def test_evaluate_gives_the_coverage_of_a_min_score(tmp_path, tiny_classifier):
    results = crosshead.load(tiny_classifier)(TEXTS)
    best = max(results, key=lambda one: one.score)
    rows = [
        (text, one.label if one is best else one.runner_up)
        for text, one in zip(TEXTS, results, strict=True)
    ]
    data = toys.table(tmp_path / "a.csv", ("text", "label"), rows)
    report = crosshead.evaluate(
        "classify", data, tiny_classifier, min_score=best.score, wanted_precision=0.5
    )
    assert (report["accuracy"], report["coverage"], report["accuracy_when_answered"]) == (
        20,
        20,
        100,
    )
    assert report["thresholds"] == [
        {"precision": 50, "min_score": pytest.approx(best.score, abs=1e-4), "coverage": 20}
    ]


@given(
    st.lists(
        st.tuples(st.text("a<&\0", min_size=1), st.none() | st.text("a<&\0", min_size=1)),
        min_size=1,
        max_size=50,
    )
)
def test_the_picture_counts_every_row(pairs):
    texts = ElementTree.fromstring(confusion_picture(pairs)).itertext()
    assert sum(int(one) for one in texts if one.isdecimal()) == len(pairs)
