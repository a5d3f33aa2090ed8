"""`evaluate`, from Python and as a command."""

import json
import math

import pytest
import torch

import crosshead

from .forms import assert_holds, flags, write_lines, write_table, write_workbook
from .models import CONTEXT, QUESTION, T5, TAGS, TEXT, TEXTS

OTHER = {"ham": "spam", "spam": "ham"}


@pytest.fixture
def score(tiny, command):
    """The report, once the command has given the same."""

    def run(task, data, name, **options):
        options |= {"precision": "float32", "device": "cpu", "threads": 1}
        report = crosshead.evaluate(task, data, tiny[name].folder, **options)
        given = flags(model=tiny[name].folder, json=True, **options)
        assert_holds(command("evaluate", task, data, *given).objects(), [report])
        return report

    return run


def test_classify(tiny, loaded, score, command, tmp_path):
    first, second, third = (one.label for one in loaded("classifier")(TEXTS))
    rows = zip([*TEXTS, TEXT, TEXT], [first, second, third, OTHER[first], ""], strict=True)
    data = write_table(tmp_path / "data.csv", [("text", "label"), *rows])
    report, folder = score("classify", data, "classifier"), str(tiny["classifier"].folder)
    expected = {
        **{"task": "classify", "model": folder, "examples": 4, "skipped": 1, "truncated": 0},
        "accuracy": 75.0,
        "confusions": [{"expected": OTHER[first], "predicted": first, "count": 1}],
    }
    assert_holds(report, expected)
    right = [first, second, third].count(first)
    own = {"precision": 100 * right / (right + 1), "recall": 100.0, "support": right}
    assert_holds(report["by_label"][first], own)
    assert_holds(report["macro_f1"], sum(one["f1"] for one in report["by_label"].values()) / 2)

    nothing = "target_file column pair_column label_column sheet encoding format header device"
    nothing = dict.fromkeys([*nothing.split(), "threads", "labels", "template", "multi_label"])
    again = crosshead.evaluate(
        task="classify", data=str(data), model=folder, precision="float32", **nothing
    )
    assert_holds(again, expected)
    assert (
        "75"
        in command("evaluate", "classify", data, *flags(model=folder, precision="float32")).output
    )
    for task, path in (("classify", "missing.csv"), ("no such task", data)):
        with pytest.raises(crosshead.CrossheadError):
            crosshead.evaluate(task, path, folder)


def test_the_layout_of_the_file(loaded, score, tmp_path):
    pairs = [(text, CONTEXT) for text in TEXTS]
    values = [one.value for one in loaded("scorer")(pairs)]
    rows = [(value + 2, "ж", two, one) for value, (one, two) in zip(values, pairs, strict=True)]
    expected = {"examples": 3, "pearson": 100.0, "spearman": 100.0, "mean_squared_error": 4.0}

    data = write_table(tmp_path / "data.bin", rows, encoding="utf-16-le")
    layout = {"format": "csv", "encoding": "utf-16-le", "header": False}
    columns = {"column": "4", "pair_column": "3", "label_column": "1"}
    assert_holds(score("classify", data, "scorer", **layout, **columns), expected)

    wanted = [("gold", "note", "right", "left"), *rows]
    data = write_workbook(tmp_path / "data.xlsx", longer=[("a", "b")] * 9, wanted=wanted)
    columns = {"column": ["left"], "pair_column": "right", "label_column": ["gold"]}
    assert_holds(
        score("classify", data, "scorer", sheet="wanted", header=True, **columns), expected
    )


def test_several_labels_of_your_own(loaded, score, tmp_path):
    options = {"labels": "cat,dog", "template": "about a {}", "multi_label": True}
    results = loaded("entailment")(TEXTS, **options)
    rows = [
        (text, int("cat" in one.labels), int("dog" in one.labels))
        for text, one in zip(TEXTS, results, strict=True)
    ]
    rows.append((TEXT, 1 - rows[0][1], 1 - rows[0][2]))
    data = write_table(tmp_path / "data.csv", [("text", "cat", "dog"), *rows])
    report = score("classify", data, "entailment", label_column=["cat", "dog"], **options)
    assert report["accuracy"] == 75
    assert {"precision", "recall", "f1", "macro_f1", "by_label"} <= set(report)


def test_tag(tiny, score, tmp_path):
    tags = [TAGS[index] for index in tiny["tagger"].logits(CONTEXT).argmax(1)[1:-1]]
    lines = [f"{word} {tag}" for word, tag in zip(CONTEXT.split(), tags, strict=True)]
    lines += ["", *(f"{word} O" for word in CONTEXT.split())]
    report = score("tag", write_lines(tmp_path / "data.conll", lines), "tagger")
    assert_holds(report, {"examples": 2, "precision": 50.0, "recall": 100.0, "f1": 200 / 3})


def test_answer(score, tmp_path):
    questions = [{"id": "1", "question": QUESTION, "answers": [], "is_impossible": True}]
    data = tmp_path / "data.json"
    data.write_text(
        json.dumps({"data": [{"paragraphs": [{"context": CONTEXT, "qas": questions}]}]})
    )
    report = score("answer", data, "decliner", allow_no_answer=True)
    assert_holds(report, {"exact_match": 100.0, "f1": 100.0, "rightly_declined": 100.0})
    assert score("answer", data, "decliner", allow_no_answer=False)["exact_match"] == 0


def test_translate(score, tmp_path):
    source = write_lines(tmp_path / "data.en", ["The house is small."])
    target = write_lines(tmp_path / "data.de", ["Das Haus ist klein."])
    options = {"target_file": target, "beams": 1, "precision": "float32", "threads": 1}
    report = crosshead.evaluate("translate", source, T5, **options)
    assert_holds(report, {"bleu": 100.0, "chrf": 100.0})
    assert all("nrefs:1" in report[name] for name in ("bleu_signature", "chrf_signature"))

    data = write_table(tmp_path / "data.csv", [("source", "target"), (f"{TEXT}\n{TEXT}", CONTEXT)])
    options = {"source": "fr", "target": "de", "max_new_tokens": 6}
    for split in (True, False):
        assert score("translate", data, "writer", split_sentences=split, **options)["examples"] == 1


def test_summarize(loaded, score, tmp_path):
    options = {"prefix": "about: ", "min_new_tokens": 8, "max_new_tokens": 12, "beams": 2}
    options |= {"length_penalty": 2.0, "repetition_penalty": 1.5, "no_repeat_ngram_size": 2}
    summaries = [one.text for one in loaded("writer", "summarize")(TEXTS, **options)]
    source = write_lines(tmp_path / "texts.txt", TEXTS)
    target = write_lines(tmp_path / "summaries.txt", summaries)
    report = score("summarize", source, "writer", target_file=target, **options)
    assert_holds(report, dict.fromkeys(["rouge1", "rouge2", "rougeL", "rougeLsum"], 100.0))


def test_completions(loaded, score, tmp_path):
    written = loaded("generator")(TEXT, max_new_tokens=6).text.strip()
    rows = [("prompt", "completion"), (TEXT, written), (TEXT, "something else")]
    report = score(
        "generate", write_table(tmp_path / "data.csv", rows), "generator", max_new_tokens=6
    )
    assert report["exact_match"] == 50
    assert {"bleu", "chrf"} <= set(report)


def test_perplexity(tiny, score, tmp_path):
    data = write_table(tmp_path / "data.csv", [("text",), (TEXT,)])
    ids = torch.tensor([tiny["generator"].tokenizer.encode(TEXT).ids])
    expected = math.exp(tiny["generator"].run(TEXT, labels=ids).loss)
    assert_holds(score("generate", data, "generator")["perplexity"], expected)

    words, losses = TEXT.split(), []
    for at, word in enumerate(words):
        logits = tiny["filler"].logits(" ".join([*words[:at], "[MASK]", *words[at + 1 :]]))
        losses.append(-logits[at + 1].log_softmax(0)[tiny["filler"].tokenizer.token_to_id(word)])
    expected = {"perplexity": math.exp(sum(losses) / len(words)), "tokens": len(words)}
    assert_holds(score("fill", data, "filler"), expected)


def test_embed(loaded, score, tmp_path):
    vectors = torch.tensor([one.vector for one in loaded("embedder", "embed")([CONTEXT, *TEXTS])])
    cosines = torch.cosine_similarity(vectors[:1], vectors[1:]).tolist()
    rows = [(text, CONTEXT, 5 * cosine) for text, cosine in zip(TEXTS, cosines, strict=True)]
    data = write_table(tmp_path / "data.csv", [("sentence1", "sentence2", "score"), *rows])
    assert_holds(score("embed", data, "embedder"), {"pearson": 100.0, "spearman": 100.0})
