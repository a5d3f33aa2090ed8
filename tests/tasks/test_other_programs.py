"""Tasks inside other programs: their columns, their processes, and their copies."""

import copy
import dataclasses
import gc
import pickle
import subprocess
import sys
import weakref

import datasets
import joblib
import numpy
import pandas
import polars
import pyarrow
import pytest
import torch
from transformers import BertConfig, BertModel

import crosshead
from crosshead import CrossheadError
from crosshead.nn import SpanExtractor

from .. import tiny

TEXTS = ["a cat", None, "two dogs"]
COLUMNS = {
    "pandas": pandas.Series(TEXTS, index=[7, 8, 9]),
    "pandas with NA": pandas.Series(TEXTS, dtype="string"),
    "polars": polars.Series(TEXTS),
    "numpy": numpy.array(["a cat", numpy.nan, "two dogs"], object),
    "arrow": pyarrow.chunked_array([TEXTS[:1], TEXTS[1:]]),
    "pandas table": pandas.DataFrame({"id": [1, 2, 3], "Text": TEXTS}),
    "polars table": polars.DataFrame({"note": TEXTS}),
    "datasets": datasets.Dataset.from_dict({"review": TEXTS})["review"],
    "datasets table": datasets.Dataset.from_dict({"id": [1, 2, 3], "text": TEXTS}),
    "arrow table": pyarrow.table({"id": [1, 2, 3], "text": TEXTS}),
}
FORKS = """
import multiprocessing, sys, torch, crosshead
texts = ["a cat " * 9] * 64
def labels(*_):
    return [one.label for one in task(texts)]
for precision in ("int8", "float32"):
    task = crosshead.load(sys.argv[1], precision=precision, threads=2)
    expected = labels()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(labels, [0, 1]) == [expected] * 2
        assert [one.label for one in pool.map(task, texts[:2])] == expected[:2]
    assert list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=labels)) == [expected]
    assert labels() == expected
"""


@pytest.fixture(scope="module")
def task(tiny_classifier):
    return crosshead.load(tiny_classifier)


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_is_a_list(task, kind):
    assert task(COLUMNS[kind]) == task(["a cat", "", "two dogs"])


def test_columns_of_pairs(task, tmp_path):
    assert task(numpy.array([["a", "b"]])) == [task(("a", "b"))]
    tiny.write(tmp_path, "bert", SpanExtractor)
    answer = crosshead.load(tmp_path)
    assert answer("Who?", COLUMNS["pandas"]) == answer("Who?", ["a cat", "", "two dogs"])
    assert answer([None])[0].answer is None


def test_results_make_a_frame(task):
    results = task(TEXTS)
    for frame in (pandas.DataFrame(results), polars.DataFrame(results)):
        assert list(frame["score"]) == [one.score for one in results]


def test_polars_keeps_what_only_late_rows_have(task):
    results = task([None] * 101 + ["a cat"])
    frame = polars.from_dicts(map(dataclasses.asdict, results), infer_schema_length=None)
    assert frame["scores"][-1] == results[-1].scores


def test_a_missing_text_is_not_written_about(tiny_chat, tiny_embedder):
    assert crosshead.load(tiny_embedder)([None])[0].vector == []
    for name in ("chat", "generate"):
        assert crosshead.load(tiny_chat, name)([None])[0].text == ""


def test_what_is_no_text_is_refused_before_any_work(task, monkeypatch):
    monkeypatch.setattr(task, "run", None)
    with pytest.raises(CrossheadError, match=r"Input 3001: .* not int"):
        task(pandas.Series(["a"] * 3000 + [7]))
    with pytest.raises(CrossheadError, match="Pass one of its columns: id, review"):
        task(pandas.DataFrame({"id": [1], "review": ["a"]}))


def test_forked_workers(tiny_classifier):
    subprocess.run([sys.executable, "-c", FORKS, tiny_classifier], check=True, timeout=120)


def test_copies_keep_options_and_changed_weights(tiny_classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tiny_classifier.parent)
    quick = crosshead.load(tiny_classifier.name, multi_label=True)
    edited = crosshead.load(tiny_classifier, precision="float32")
    with torch.no_grad():
        edited.model.output.bias[0] += 1
    monkeypatch.chdir(tmp_path)
    for one in (quick, edited):
        joblib.dump(one, "task")
        for twin in (pickle.loads(pickle.dumps(one)), copy.deepcopy(one), joblib.load("task")):
            assert twin.model is not one.model
            assert (twin("a cat"), repr(twin)) == (one("a cat"), repr(one))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("embed", {}),
        ("chat", {"max_new_tokens": 2, "stop": "x"}),
        ("classify", {"labels": "a,b"}),
        ("extract", {"fields": "a:boolean"}),
    ],
)
def test_a_task_is_freed_with_its_last_reference(tiny_chat, name, options):
    gc.disable()
    try:
        task = crosshead.load(tiny_chat, name, **options)
        task("a cat")
        parts = [weakref.ref(one) for one in (task, *task.model.modules())]
        del task
        assert not any(one() is not None for one in parts)
    finally:
        gc.enable()


@pytest.mark.parametrize("lines", [0, 150])
def test_a_vocabulary_that_is_cut_short(tmp_path, lines):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=300, intermediate_size=8, **sizes)).save_pretrained(tmp_path)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *map(str, range(296))]
    (tmp_path / "vocab.txt").write_text("\n".join(words[:lines]))
    with pytest.raises(CrossheadError, match=f"vocab.txt has {lines} lines"):
        crosshead.load(tmp_path, "embed")
