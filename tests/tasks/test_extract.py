"""Schemas and labels with a chat model. A random model obeys nothing but the constraint."""

import csv
import json

import jsonschema
import pytest
import torch

import crosshead
from crosshead import CrossheadError
from crosshead.tasks.extract import not_in_text, with_points

from .. import tiny

WORD = {"type": "string", "maxLength": 6}
COUNT = {"type": "integer", "minimum": -5, "maximum": 120}
PROPERTIES = [
    {"name": WORD, "age": COUNT},
    {"mood": {"enum": ["happy", "sad", None]}, "paid": {"type": "boolean"}},
    {"items": {"type": "array", "items": WORD, "minItems": 1, "maxItems": 3}},
    {"day": {"type": "string", "format": "date"}, "code": {**WORD, "pattern": "^[A-Z]{2}[0-9]$"}},
    {"either": {"anyOf": [WORD, COUNT]}, 'odd "name"': {"const": "a<2>b <1> .c"}},
]


def closed(properties):
    shape = {"type": "object", "additionalProperties": False}
    return {**shape, "properties": properties, "required": list(properties)}


@pytest.fixture(scope="module")
def extract(tiny_chat):
    return crosshead.load(tiny_chat, "extract")


@pytest.mark.parametrize("properties", PROPERTIES)
def test_extractions_fit_their_schema(extract, properties):
    schema = closed(properties)
    for result in extract([f"Text {number}" for number in range(8)], schema=schema):
        jsonschema.validate(result.fields, schema)


@pytest.mark.parametrize("task", ["chat", "generate"])
@pytest.mark.parametrize("search", [{"temperature": 2.0, "seed": 1}, {"temperature": 0}])
def test_replies_fit_their_schema(tiny_chat, task, search):
    schema = closed({"inner": closed(PROPERTIES[0]), **PROPERTIES[1]})
    write = crosshead.load(tiny_chat, task, schema=schema, max_new_tokens=200, **search)
    for result in write(["One", "Two", "Three"]):
        assert result.finish_reason == "stop"
        jsonschema.validate(json.loads(result.text), schema)


def test_an_output_that_is_cut_off_has_no_fields(extract):
    result = extract("Ada is 36.", fields=["name", "age:integer"], max_new_tokens=5)
    assert (result.fields, result.finish_reason, bool(result.warnings)) == (None, "length", True)


def test_a_long_text_is_cut_and_says_so(extract):
    assert extract("word " * 400, fields=["paid:boolean"]).truncated


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either"),
        ({"fields": ["age:years"]}, "years"),
        ({"fields": ["a", "a:integer"]}, "name of its own"),
        ({"schema": {"type": "array"}}, "object"),
        ({"schema": closed({"a": {"type": "word"}})}, "invalid or unsupported"),
        ({"schema": closed({"a": {"type": "array", "uniqueItems": True}})}, "uniqueItems"),
    ],
)
def test_bad_fields_and_schemas(extract, options, words):
    with pytest.raises(CrossheadError, match=words):
        extract("Ada is 36.", **options)


def test_values_that_the_text_lacks_are_named():
    fields = {"name": "ADA  King", "city": "Paris", "owed": 1200.5, "age": 37, "paid": True}
    schema = {"properties": {name: {} for name in fields}}
    assert list(not_in_text(schema, fields, "Ada King, 36, owes 1,200.50.")) == ["city", "age"]


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [("12,50 euros", 12.5, 1250), ("1.200,50", 1200.5, 120050), ("1 200 or -3", -3, 12)],
)
def test_a_number_of_the_wrong_size_is_not_in_the_text(text, right, wrong):
    fields = {"right": right, "wrong": wrong}
    assert list(not_in_text({"properties": {}}, fields, text)) == ["wrong"]


def test_a_column_for_each_field(extract, tiny_chat, command, tmp_path):
    (tmp_path / "in.csv").write_text("text\nAda paid.\nBo is sad.\n")
    flags = ["--model", tiny_chat, "--input", "in.csv", "--output", "out.csv"]
    assert not command("extract", *flags, "--fields", "mood:happy|sad,warnings:a|b")[0]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    found = extract(["Ada paid.", "Bo is sad."], fields=["mood:happy|sad", "warnings:a|b"])
    assert [(row["predicted_mood"], row["predicted_field_warnings"]) for row in rows] == [
        (one.fields["mood"] or "", one.fields["warnings"] or "") for one in found
    ]


@pytest.mark.parametrize("kind", ["llama", "gemma3"])
def test_labels_are_scored_as_transformers_scores_them(kind, tmp_path, monkeypatch):
    theirs = tiny.write_chat_model(tmp_path, kind)
    classify = crosshead.load(tmp_path, "classify", precision="float32")
    run, seen = classify.run, []

    def watched(units):
        for index, scores in run(units):
            seen.append((units[index], scores))
            yield index, scores

    monkeypatch.setattr(classify, "run", watched)
    results = classify(["Short.", "A longer text."], labels=["a", "sport", "sports news"])
    assert [sum(one.scores.values()) for one in results] == pytest.approx([1, 1])
    assert len(seen) >= 2
    for question, scores in seen:
        for prompt, row in zip((question.tokens.ids, question.neutral), scores, strict=True):
            for answer, score in zip(question.answers, row, strict=True):
                logits = theirs(torch.tensor([[*prompt, *answer[:-1]]])).logits
                own = logits[0, -len(answer) :].log_softmax(-1)[range(len(answer)), list(answer)]
                assert score == pytest.approx(own.sum().item(), abs=1e-3)


@pytest.mark.parametrize(
    ("text", "field", "written", "expected"),
    [
        ("Billed 73.40 on invoice 20318.", {"type": ["number", "null"]}, 7340.0, 73.4),
        ("Saldo: -1.234,50", {"type": "number"}, -123450, -1234.5),
        ("Billed 73.40 on invoice 7340.", {"type": "number"}, 7340, 7340),
        ("Either 73.41 or 734.1", {"type": "number"}, 7341, 7341),
        ("Billed 73.40.", {"type": "integer"}, 7340, 7340),
        ("Billed 73.40.", {"type": "number", "minimum": 100}, 7340, 7340),
        ("Billed 73.40.", {"type": ["number", "null"]}, None, None),
    ],
)
def test_a_lost_decimal_point_comes_back_where_there_is_no_doubt(text, field, written, expected):
    assert with_points({"properties": {"x": field}}, {"x": written}, text) == {"x": expected}
