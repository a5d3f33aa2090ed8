"""Every task on a pretend device that refuses what Apple's GPU refuses, against the CPU."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchgen

import crosshead
from crosshead import CrossheadError
from crosshead.nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from crosshead.runtime import kernels
from crosshead.training.optimisation.trainer import Loss
from crosshead.training.run.processes import process_group

from .. import tiny
from ..training import toys
from .device_cases import CASES
from .pretend_device import NAME


def write_models(folder):
    torch.manual_seed(0)
    inferences = dict(enumerate(["contradiction", "neutral", "entailment"]))
    tags = dict(enumerate(["O", "B-PET", "I-PET"]))
    tiny.write(folder / "classifier", "modernbert", SequenceClassifier)
    tiny.write(folder / "entailment", "bart", SequenceClassifier, id2label=inferences)
    tiny.write(folder / "tagger", "mpnet", TokenClassifier, id2label=tags)
    tiny.write(folder / "answerer", "roberta", SpanExtractor)
    tiny.write(folder / "filler", "bert", LanguageModel)
    tiny.edit(folder / "filler/tokenizer_config.json", mask_token="<mask>")
    for kind in ("marian", "t5", "gpt2", "gemma3"):
        tiny.write(folder / kind, kind)
    tiny.write_embedder(folder / "embedder")
    tiny.write_chat_model(folder / "llama", max_position_embeddings=1024)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("device")
    write_models(folder)
    own = {"PYTHONPATH": str(Path(__file__).parents[2]), kernels.SETTING: "none"}
    command = [sys.executable, "-m", "tests.runtime.device_cases"]
    subprocess.run(command, cwd=folder, env=os.environ | own, check=True, timeout=300)
    return json.loads((folder / "found.json").read_text())


def nearly(value):
    if isinstance(value, dict):
        return {key: nearly(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(nearly, value))
    return pytest.approx(value, rel=1e-3, abs=1e-4) if isinstance(value, float) else value


@pytest.mark.parametrize("case", CASES)
def test_the_device_gives_what_the_cpu_gives(found, case):
    if "error" in found[case]:
        pytest.fail(found[case]["error"], pytrace=False)
    assert found[case][NAME] == nearly(found[case]["cpu"])


def test_apples_gpu_has_a_kernel_for_each_operation_that_was_used(found):
    listing = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = listing.read_text(encoding="utf-8").split("\n- func: ")[1:]
    keyed = re.compile(r"^ +(\w+, )*MPS(, \w+)*:", re.MULTILINE)
    provided = {entry.partition("(")[0] for entry in entries if keyed.search(entry)}
    assert found["operations"]
    assert set(found["operations"]) - provided == set()


def test_several_processes_cannot_share_apples_gpu(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.delattr("torch.distributed.init_process_group")
    with pytest.raises(CrossheadError, match="one process"), process_group(torch.device("mps")):
        pass


@pytest.mark.parametrize(
    ("said", "raised", "shown"),
    [
        ("MPS backend out of memory (MPS allocated: 9 GB)", CrossheadError, "Start afresh"),
        ("Another fault", RuntimeError, "Another fault"),
    ],
)
def test_apples_gpu_is_understood_when_it_is_out_of_memory(
    tmp_path, tiny_embedder, monkeypatch, said, raised, shown
):
    def forward(*arguments):
        raise RuntimeError(said)

    monkeypatch.setattr(Loss, "forward", forward)
    data = toys.pairs(tmp_path / "pairs.csv", 30)
    with pytest.raises(raised, match=shown):
        crosshead.train("embed", data, tmp_path / "out", model=tiny_embedder, steps=1, threads=1)
