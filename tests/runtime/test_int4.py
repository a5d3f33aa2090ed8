"""Whole models in 4 bits, and vocabularies that are one matrix."""

import pytest
import torch

import crosshead
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.decoding import Options, Request
from crosshead.nn import LanguageModel, Packed
from crosshead.runtime import decoding, kernels, quantise, weight_cache
from crosshead.runtime.settings import Runtime
from crosshead.runtime.vocabulary import Vocabulary, VocabularyEmbedding

from .. import published, tiny


def load(folder, precision, threads=None):
    runtime = Runtime(precision, "cpu", threads)
    return Checkpoint(folder).model(LanguageModel, runtime.convert), runtime


@torch.no_grad()
def logits(model, kind):
    ids, times = torch.arange(5, 25), 2 if kind in tiny.END else 1
    return model(*[ids] * times, *[Packed([3, 17])] * times)


@pytest.mark.parametrize("kind", ["llama", "qwen3", "gpt2", "bert", "bart", "flan"])
def test_int4_stays_near_float32_and_is_the_same_from_the_cache(
    tmp_path, kind, instruction_set, monkeypatch
):
    monkeypatch.setenv("CROSSHEAD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(weight_cache, "SMALLEST", 1)
    tiny.write(folder := tmp_path / "model", kind, spread=0.1)
    exact, int8, int4, again = (
        logits(load(folder, precision)[0], kind)
        for precision in ("float32", "int8", "int4", "int4")
    )
    # Four bits fewer may cost at most 2**4 times the error.
    assert (int8 - exact).std() < (int4 - exact).std() < 16 * (int8 - exact).std()
    assert torch.equal(int4, again)
    assert hasattr(load(folder, "int4")[0].output, "_packed")  # and so was not quantised again
    assert len(list((tmp_path / "cache").iterdir())) == 2


@torch.inference_mode()
def test_int4_writes_the_same_alone_together_and_on_any_threads(tmp_path, instruction_set):
    tiny.write(tmp_path, "llama")
    options = Options(max_new_tokens=12, end_tokens=())
    requests = [Request((), (5, 6, 7) * count + (count,), options) for count in range(1, 9)]
    together = dict(decoding.generate(*load(tmp_path, "int4", 3), requests))
    single = load(tmp_path, "int4", 1)
    for index, request in enumerate(requests):
        assert list(decoding.generate(*single, [request])) == [(0, together[index])]


def test_a_large_vocabulary_is_one_matrix_in_int8_too(tmp_path, instruction_set, monkeypatch):
    monkeypatch.setattr(quantise, "LARGE_VOCABULARY", 24 * tiny.VOCABULARY)
    tiny.write(tmp_path, "llama", spread=0.1)
    (plain, _), (model, _) = load(tmp_path, "float32"), load(tmp_path, "int8")
    assert model.body.embeddings.tokens.projection is model.output
    exact = logits(plain, "llama")
    assert (logits(model, "llama") - exact).std() < 0.03 * exact.std()


def test_a_vocabulary_gives_its_rows_back(instruction_set):
    weight, ids = torch.randn(40, 960), torch.tensor([[39, 0, 3], [3, 17, 2]])
    table = VocabularyEmbedding(Vocabulary(weight, kernels.engine(instruction_set, 2)))
    torch.testing.assert_close(table(ids), weight[ids], atol=0.05, rtol=0)
    assert torch.equal(table(ids.T.int()), table(ids).transpose(0, 1))
    for outside in (-1, 40):
        with pytest.raises(IndexError):
            table(torch.tensor([outside]))


def test_a_published_classifier_keeps_its_labels_in_int4(classify):
    small = crosshead.load(published.SENTIMENT, precision="int4")
    texts = ["A warm, funny film.", "Two hours that I will never get back.", "Dull and long."]
    assert small.precision == "int4"
    assert [one.label for one in small(texts)] == [one.label for one in classify(texts)]
