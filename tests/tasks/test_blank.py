"""A blank text gets an empty result, and never a label or a score."""

import json
from pathlib import Path

import pytest

import crosshead
from crosshead.nn import LanguageModel, SequenceClassifier, SpanExtractor
from crosshead.server.limits import Limits
from crosshead.server.protocol import exchange_for

from .. import tiny

BLANKS = ["", " \t\r\n", "\u200b\ufeff", "\xa0\u2060\u3164"]
KINDS = {
    "one label": {},
    "several": {"problem_type": "multi_label_classification"},
    "a number": {"id2label": {0: "stars"}},
    "entailment": {"id2label": {0: "contradiction", 1: "entailment"}},
}


def served(task, inputs):
    exchange = exchange_for(task.declaration)(json.dumps({"inputs": inputs}), task, Limits())
    return exchange.reply(task(exchange.inputs, **exchange.options))


def assert_unlabelled(results):
    for one in results:
        assert (one.label, one.score, one.scores, one.value) == (None, 0, {}, None)
        assert not one.labels
        assert one.warnings[0].startswith("The text is empty")


@pytest.mark.parametrize("kind", KINDS)
def test_classify(kind, tmp_path, command):
    def table(rows):
        Path("in.csv").write_text(f"id,text\n{rows}")
        command("classify", "--model", "model", "--input", "in.csv", "--output", "out.csv")
        return Path("out.csv").read_text().splitlines()

    tiny.write(tmp_path / "model", "bert", SequenceClassifier, **KINDS[kind])
    classify = crosshead.load("model")
    assert_unlabelled(classify([*BLANKS, ("", "")]))
    assert served(classify, BLANKS) == [[]] * len(BLANKS)
    if kind == "entailment":
        assert_unlabelled(classify(BLANKS, labels="a,b"))
    assert command("classify", "--model", "model", *BLANKS)[1] == "\n" * len(BLANKS)
    assert json.loads(command("classify", "--model", "model", "", "--json")[1])["label"] is None
    header, _, last = table("1,\n2,Fine.\n")
    assert [header, last] == table("2,Fine.\n")


def test_chat_models(tiny_chat):
    classify = crosshead.load(tiny_chat, "classify", labels="a,b")
    assert_unlabelled([*classify(BLANKS), *classify(BLANKS, multi_label=True)])
    extract = crosshead.load(tiny_chat, "extract", fields="name")
    assert [one.fields for one in extract(BLANKS)] == [None] * len(BLANKS)


def test_answer(tmp_path):
    tiny.write(tmp_path, "bert", SpanExtractor)
    answer = crosshead.load(tmp_path)
    for one in [*answer("Who?", BLANKS), *answer(BLANKS, "Ada.", allow_no_answer=False)]:
        assert (one.answer, one.score, one.candidates) == (None, 0, [])
    reply = served(answer, {"question": "Who?", "context": " "})
    assert reply == {"answer": "", "start": 0, "end": 0, "score": 0}


def test_fill(tmp_path):
    tiny.write(tmp_path, "bert", LanguageModel)
    results = crosshead.load(tmp_path)(BLANKS)
    assert [(one.masks, one.warnings) for one in results] == [([], ["The text is empty."])] * 4


def test_evaluation_skips_blank_rows(tiny_classifier, tmp_path):
    label = crosshead.load(tiny_classifier)("Fine.").label
    data = tmp_path / "data.csv"
    data.write_text(f"text,label\n,ham\n\u200b,spam\nFine.,{label}\n", encoding="utf-8")
    report = crosshead.evaluate("classify", data, tiny_classifier)
    assert (report["examples"], report["skipped"], report["accuracy"]) == (1, 2, 100)
