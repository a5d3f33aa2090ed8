"""Decoding in fixed layouts against plain decoding: as CUDA graphs, or on a CPU, from a tape."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import crosshead
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.decoding import Options, Request
from crosshead.nn import LanguageModel
from crosshead.runtime import cuda_graphs, decoding, decoding_step, kernels
from crosshead.runtime.settings import Runtime

from .. import tiny

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
on_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="there is no GPU")
KINDS = [*tiny.DECODERS, *tiny.END] if DEVICE == "cuda" else ["gpt2", "gemma3", "t5", "m2m100"]


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


class Tape(TorchDispatchMode):
    """Does as a CUDA graph does: repeats the same operations on the same memory, with no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        result = operation(*arguments, **named or {})
        self.calls.append((operation, arguments, named or {}, result))
        return result

    def replay(self):
        for operation, arguments, named, result in self.calls:
            again = operation(*arguments, **named)
            for old, new in zip(tensors_in(result), tensors_in(again), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

    @classmethod
    def capture(cls, run):
        with cls() as tape:
            return tape, run()


@pytest.fixture
def graph_runs(monkeypatch):
    """The graph of each step that was one. Sizes are small, so that a short text outgrows them."""
    runs, run = [], cuda_graphs.Graph.run
    monkeypatch.setenv(kernels.SETTING, "none")
    monkeypatch.setattr(cuda_graphs, "FEWEST_KEYS", 16)
    monkeypatch.setattr(decoding, "CUDA_SLOTS", 0)
    monkeypatch.setattr(decoding_step, "graphs_for", cuda_graphs.Graphs)
    monkeypatch.setattr(
        cuda_graphs.Graph, "run", lambda self, *given: runs.append(self) or run(self, *given)
    )
    return runs


def load(folder, kind, precision="float32"):
    tiny.write(folder, kind, spread=0.3)
    runtime = Runtime(precision, DEVICE)
    return Checkpoint(folder).model(LanguageModel, runtime.convert), runtime


@torch.inference_mode()
def search(model, runtime, kind):
    requests = [
        Request(
            *((text, (0,)) if kind in tiny.END else ((), text)),
            Options(max_new_tokens=count, end_tokens=(), beams=beams),
            reports_attention=kind in tiny.END,
        )
        for text, count, beams in [((5, 6, 7), 40, 1), ((9,), 7, 3), (tuple(range(5, 18)), 25, 2)]
    ]
    with runtime.lock():
        return [output for _, output in sorted(decoding.generate(model, runtime, requests))]


@pytest.mark.parametrize("kind", KINDS)
def test_graphs_write_what_plain_steps_do(tmp_path, kind, graph_runs, monkeypatch):
    model, runtime = load(tmp_path, kind)
    if DEVICE == "cpu":
        cuda_graphs.CAPTURERS[model] = Tape
    fixed = search(model, runtime, kind)
    assert len(graph_runs) == 39
    assert 1 < len(set(graph_runs)) < 10
    assert any(graph._captured for graph in graph_runs)
    monkeypatch.setattr(decoding_step, "graphs_for", lambda *_: None)
    for actual, expected in zip(fixed, search(model, runtime, kind), strict=True):
        assert actual.tokens == expected.tokens
        assert actual.score == pytest.approx(expected.score, abs=1e-4)
        assert actual.source_attention == pytest.approx(expected.source_attention, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@torch.inference_mode()
def test_a_captured_step_never_touches_the_cpu(tmp_path, kind, graph_runs):
    """A capture allows no copy from the CPU or to it. The meta device stands for the GPU."""
    model = load(tmp_path, kind)[0].to("meta")
    cuda_graphs.CAPTURERS[model] = Tape
    way = decoding_step.EncoderDecoderStep if kind in tiny.END else decoding_step.DecoderStep
    step, text = way(model, torch.device("meta")), (5, 6, 7)
    step(
        [],
        [],
        [
            Request(
                *((text, (0,)) if kind in tiny.END else ((), text)),
                Options(max_new_tokens=5, end_tokens=()),
            )
        ],
        {},
    )
    for _ in range(2):
        step([0], [5], [], {})
    tape, _ = graph_runs[-1]._captured
    assert {tensor.device.type for tensor in tensors_in(tape.calls)} == {"meta"}


def test_a_hook_sees_every_step(tmp_path, graph_runs):
    (model, runtime), seen = load(tmp_path, "llama"), []
    model.body.layers[0].feed_forward.register_forward_hook(lambda *_: seen.append(1))
    search(model, runtime, "llama")
    assert (len(seen), graph_runs) == (40, [])


@torch.inference_mode()
def test_bfloat16_keeps_logits_apart_that_it_could_not_hold(tmp_path):
    model, _ = load(tmp_path, "gpt2", "bfloat16")
    model.output.weight[:, 0] = 1
    hidden = torch.randn(5, 24, device=DEVICE).bfloat16()
    hidden[:, 0] = 1000
    expected = hidden.double() @ model.output.weight.double().T
    torch.testing.assert_close(model.project(hidden), expected.float())


@on_cuda
def test_calls_leave_no_memory_behind(tmp_path):
    model, runtime, reserved = *load(tmp_path, "llama", "bfloat16"), []
    for _ in range(12):
        search(model, runtime, "llama")
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[3]


@on_cuda
def test_int8_with_no_device_named_takes_the_cpu(tiny_classifier):
    assert crosshead.load(tiny_classifier, precision="int8").device.type == "cpu"
    assert crosshead.load(tiny_classifier).device.type == "cuda"
