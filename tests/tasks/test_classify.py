import dataclasses
from itertools import count, islice

import pytest
import torch
import transformers

import crosshead
from crosshead import CrossheadError
from crosshead.nn import SequenceClassifier

from .. import published, tiny


def test_one_input_gives_one_frozen_result_and_a_list_is_a_batch(classify):
    result = classify("A warm, funny film.")
    assert (result.label, result.truncated, result.warnings) == ("POSITIVE", False, [])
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
    probs = dict(zip(classify.model.labels, several(ids).logits[0].sigmoid().tolist(), strict=True))
    assert classify("Text").scores == pytest.approx(probs, abs=1e-5)
    assert set(classify("Text").labels) == {label for label in probs if probs[label] > 0.5}

    number = tiny.write(tmp_path / "b", "bert", SequenceClassifier, num_labels=1)
    result = crosshead.load(tmp_path / "b", precision="float32")("Text")
    assert result.value == pytest.approx(number(ids).logits.item(), abs=1e-5)


def test_a_model_in_training_predicts_without_dropout_and_goes_on_training(tmp_path):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    classify = crosshead.load(tmp_path, precision="float32")
    before = classify("Text")
    classify.model.body.train()
    assert classify("Text") == before
    assert (classify.model.training, classify.model.body.layers[0].training) == (False, True)
    classify.model(torch.tensor([[5, 6]])).sum().backward()
    assert classify.model.output.weight.grad.any()


def test_an_endless_input_streams(tmp_path):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    classify = crosshead.load(tmp_path, precision="float32")
    results = islice(classify.iterate(map(str, count())), 1020, 1030)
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
        (["Fine.", 1.5], "Input 2: A text must be a string, not float"),
        (("a", "b", "c"), "batch as a list"),
        ("half a pair \ud83d", "not valid Unicode"),
        pytest.param("a" * 2_000_001, "limit of 2,000,000", id="too long"),
    ],
)
def test_wrong_inputs(classify, inputs, message):
    with pytest.raises(CrossheadError, match=message):
        classify(inputs)


def test_the_end_of_a_long_text_counts(classify):
    opening = "The film is about a train that goes from one town to another. " * 45
    good, bad = classify([opening + ending * 80 for ending in ("I loved it! ", "I hated it! ")])
    assert good.scores["POSITIVE"] > bad.scores["POSITIVE"] + 0.3
    assert not good.truncated


def test_a_reranker_finds_the_match_at_the_end_of_a_long_passage():
    rerank, query = crosshead.load(published.RERANKER), "Where did Ada Lovelace live?"
    filler = " ".join(published.SENTENCES * 6)
    without, with_it = rerank([(query, filler), (query, f"{filler} Ada Lovelace lived in London.")])
    assert with_it.value > without.value + 5
    assert not with_it.truncated
    assert rerank((filler, filler)).truncated


def zero_shot_as_transformers(model, several):
    text, labels = "The team won the cup.", ["sport", "politics", "food"]
    pipeline = transformers.pipeline("zero-shot-classification", model)
    expected = pipeline(text, labels, multi_label=several)
    result = crosshead.load(model, precision="float32")(text, labels=labels, multi_label=several)
    assert list(result.scores) == expected["labels"]
    assert list(result.scores.values()) == pytest.approx(expected["scores"], abs=1e-4)
    assert (result.labels is not None) == several


@pytest.mark.parametrize("several", [False, True])
def test_zero_shot(tmp_path, several):
    verdicts = {0: "contradiction", 1: "neutral", 2: "ENTAILMENT"}
    tiny.write(
        tmp_path,
        "bert",
        SequenceClassifier,
        id2label=verdicts,
        vocab_size=30522,
        label2id={name: at for at, name in verdicts.items()},
    )
    transformers.AutoTokenizer.from_pretrained(published.MINILM).save_pretrained(tmp_path)
    zero_shot_as_transformers(str(tmp_path), several)


@pytest.mark.large
@pytest.mark.parametrize("several", [False, True])
def test_zero_shot_with_the_default_model(several):
    zero_shot_as_transformers(published.BART_MNLI, several)


def test_labels_of_ones_own_need_an_entailment_model(classify):
    with pytest.raises(CrossheadError, match="entailment model"):
        classify("Text", labels=["sport", "politics"])
