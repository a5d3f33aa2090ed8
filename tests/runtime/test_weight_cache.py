"""A model from the cache of quantised weights, against the same one quantised afresh."""

import os

import pytest
import torch

import crosshead
from crosshead.nn import SequenceClassifier
from crosshead.runtime import cache_folder, kernels, weight_cache
from crosshead.runtime.outliers import Outliers

from .. import tiny

pytestmark = pytest.mark.skipif(not kernels.available(), reason="only int8 is cached")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache_folder.SETTING, str(tmp_path / "cache"))
    monkeypatch.setattr(weight_cache, "SMALLEST", 1)
    monkeypatch.setattr(cache_folder, "SPARE_BYTES", 0)
    return tmp_path / "cache"


def written(model):
    return crosshead.load(model, "generate")("Some text.", max_new_tokens=5, temperature=0)


@pytest.fixture
def model(tmp_path):
    tiny.write(tmp_path / "small", "llama")
    return tmp_path / "small"


@pytest.mark.parametrize("kind", ["llama", "gemma3", "gpt2", "t5", "flan", "bart", "marian"])
def test_the_second_load_quantises_nothing(tmp_path, kind, instruction_set, monkeypatch):
    tiny.write(tmp_path / kind, kind)
    first = written(tmp_path / kind)
    monkeypatch.setattr("crosshead.runtime.quantise.QuantisedLinear", None)
    monkeypatch.setattr("crosshead.runtime.quantise.QuantisedEmbedding", None)
    monkeypatch.setattr(Outliers, "inputs", None)
    assert written(tmp_path / kind) == first


def test_each_head_of_one_checkpoint_has_its_own(tmp_path):
    tiny.write(tmp_path / "bert", "bert", SequenceClassifier)

    def results():
        return [crosshead.load(tmp_path / "bert", task)("Text.") for task in ("embed", "classify")]

    assert results() == results()


def test_new_weights_in_the_same_place_are_seen(model, monkeypatch):
    first, times = written(model), (model / "model.safetensors").stat()
    torch.manual_seed(1)
    tiny.write(model, "llama")
    os.utime(model / "model.safetensors", ns=(times.st_atime_ns, times.st_mtime_ns))
    second = written(model)
    monkeypatch.setenv(cache_folder.SETTING, "none")
    assert written(model) == second != first


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[64:],
        lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
        lambda data: data[:-20] + b"1" * 8 + data[-12:],
        lambda data: bytes(len(data)),
    ],
)
def test_a_damaged_file_is_written_anew(model, folder, damage):
    first = written(model)
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(damage(whole))
    assert written(model) == first
    assert path.read_bytes() == whole


def test_a_folder_that_cannot_be_written_or_is_full_only_costs_time(model, folder, monkeypatch):
    folder.write_text("a file in its place")
    first = written(model)
    folder.unlink()
    monkeypatch.setattr(cache_folder, "SPARE_BYTES", 2**60)
    assert written(model) == first
    assert not list(folder.iterdir())


def test_the_least_recently_used_go_first_and_others_files_stay(folder, monkeypatch, command):
    monkeypatch.setattr(cache_folder, "MAX_BYTES", 350)
    folder.mkdir()
    names = ["notes.txt", f"left-0{cache_folder.UNFINISHED}"]
    names += [f"{model}-0{cache_folder.SUFFIX}" for model in ("old", "a-b", "new")]
    for age, name in enumerate(names):
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, (age, age))
    assert not cache_folder.make_room(folder, 351)
    assert cache_folder.make_room(folder, 100)
    assert [line.split()[2] for line in command("cache")[1].splitlines()] == ["new", "a-b", "in"]
    assert command("cache", "--clear")[0] == 0
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
