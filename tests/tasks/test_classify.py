import dataclasses
from itertools import count, islice

import pytest
import torch

import crosshead
from crosshead import CrossheadError
from crosshead.nn import SequenceClassifier

from .. import tiny


def test_one_input_gives_one_frozen_result_and_a_list_is_a_batch(classify):
    result = classify("A warm, funny film.")
    assert (result.label, result.truncated, result.warnings) == ("POSITIVE", False, ())
    assert result.score == result.scores["POSITIVE"] > 0.99
    assert sum(result.scores.values()) == pytest.approx(1)
    assert [one.label for one in classify(["Dreadful.", "Lovely."])] == ["NEGATIVE", "POSITIVE"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.label = "NEGATIVE"


@pytest.mark.parametrize("kind", ["bert", "roberta", "gpt2", "bart"])
def test_a_tuple_is_a_pair_and_scores_are_transformers(tmp_path, kind):
    theirs = tiny.write(tmp_path, kind, SequenceClassifier)
    classify = crosshead.load(tmp_path, precision="float32")
    for text in ("One text", ("One text", "and another")):
        ids, _, segments = classify.tokenizer(text)
        logits = theirs(ids, **({"token_type_ids": segments} if kind == "bert" else {})).logits
        scores = [classify(text).scores[f"LABEL_{index}"] for index in range(3)]
        assert scores == pytest.approx(logits.softmax(-1)[0].tolist(), abs=1e-5)


def test_several_labels_and_a_number(tmp_path):
    several = tiny.write(
        tmp_path / "a",
        "bert",
        SequenceClassifier,
        num_labels=9,
        problem_type="multi_label_classification",
    )
    classify = crosshead.load(tmp_path / "a", precision="float32")
    ids = classify.tokenizer("Text").ids
    chances = dict(
        zip(classify.model.labels, several(ids).logits[0].sigmoid().tolist(), strict=True)
    )
    assert classify("Text").scores == pytest.approx(chances, abs=1e-5)
    assert set(classify("Text").labels) == {label for label in chances if chances[label] > 0.5}

    number = tiny.write(tmp_path / "b", "bert", SequenceClassifier, num_labels=1)
    result = crosshead.load(tmp_path / "b", precision="float32")("Text")
    assert result.value == pytest.approx(number(ids).logits.item(), abs=1e-5)


def test_a_model_in_training_predicts_without_dropout_and_goes_on_training(tmp_path):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    classify = crosshead.load(tmp_path, precision="float32")
    before = classify("Text")
    classify.model.train()
    assert classify("Text") == before
    assert classify.model.body.training
    classify.model(torch.tensor([[5, 6]])).sum().backward()
    assert classify.model.output.weight.grad.any()


def test_an_endless_input_streams(tmp_path):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    classify = crosshead.load(tmp_path, precision="float32")
    results = islice(classify.stream(map(str, count())), 1020, 1030)
    expected = classify([str(number) for number in range(1020, 1030)])
    assert [one.score for one in results] == pytest.approx(
        [one.score for one in expected], abs=1e-5
    )


def test_progress_goes_to_standard_error_when_asked_for(classify, capsys):
    classify(["Fine."] * 3)
    assert capsys.readouterr() == ("", "")
    classify(["Fine."] * 3, progress=True)
    assert "/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, "not NoneType"),
        (b"bytes", "not bytes"),
        (["Fine.", float("nan")], "Input 2: A text must be a string, not float"),
        (("a", "b", "c"), "batch as a list"),
        ("half a pair \ud83d", "not valid Unicode"),
        pytest.param("a" * 2_000_001, "limit of 2,000,000", id="too long"),
    ],
)
def test_wrong_inputs(classify, inputs, message):
    with pytest.raises(CrossheadError, match=message):
        classify(inputs)
