"""A replayed layer against its own Python, and float32 with the attention kernel against plain."""

import copy
import gc
import io
import weakref
from contextlib import nullcontext
from functools import partial
from unittest import mock

import pytest
import torch

import crosshead
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.decoding import Options, Request
from crosshead.nn import Cache, DotProductAttention, LanguageModel, Packed, SequenceClassifier
from crosshead.nn.attention import Attend
from crosshead.nn.layers import FeedForward
from crosshead.runtime.decoding import generate
from crosshead.runtime.int8_primitives import QuantisedLinear
from crosshead.runtime.settings import Runtime

from .. import tiny


def as_python():
    return mock.patch("crosshead.runtime.replay.form_of", return_value=None)


@pytest.fixture
def python_calls(monkeypatch):
    """The linear layers that ran as Python."""
    calls, forward = [], QuantisedLinear.forward
    monkeypatch.setattr(
        QuantisedLinear, "forward", lambda self, x: calls.append(self) or forward(self, x)
    )
    return calls


def load(folder, kind, precision="int8"):
    tiny.write(folder, kind, spread=0.3)
    runtime = Runtime(precision)
    return Checkpoint(folder).model(LanguageModel, runtime.convert), runtime


def packed(model, kind):
    torch.manual_seed(0)
    ids, mask = tiny.batch(kind)
    times = 2 if kind in tiny.END else 1
    return model(*[ids[mask]] * times, *[Packed(mask.sum(1).tolist()) for _ in range(times)])


def search(model, runtime, kind):
    options = [Options(max_new_tokens=6, end_tokens=(), beams=beams) for beams in (1, 3, 2)]
    texts = [(5, 6, 7, 8), (9,), tuple(range(5, 18))]
    requests = [
        Request(*((text, (0,)) if kind in tiny.END else ((), text)), own)
        for text, own in zip(texts, options, strict=True)
    ]
    return dict(generate(model, runtime, requests))


@pytest.mark.parametrize("kind", tiny.CONFIGS)
@torch.no_grad()
def test_replay_gives_the_very_same_bits(tmp_path, kind, instruction_set, python_calls):
    model, runtime = load(tmp_path, kind)
    writes = kind in tiny.END or kind in tiny.DECODERS
    replayed = packed(model, kind), writes and search(model, runtime, kind)
    assert not set(python_calls) & (set(model.body.modules()) - {model.output})

    with as_python():
        assert torch.equal(packed(model, kind), replayed[0])
        assert (writes and search(model, runtime, kind)) == replayed[1]
    assert {one for one in model.modules() if type(one) is QuantisedLinear} <= set(python_calls)


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
@torch.no_grad()
def test_chosen_rows_are_those_of_the_whole(tmp_path, kind, instruction_set, python_calls):
    body, ids, layout = load(tmp_path, kind)[0].body, torch.arange(5, 10), Packed([2, 3])
    for rows in map(torch.tensor, ([0, 2], [-1], [4, 4, 0, 1, 2, 3, 1])):
        assert torch.equal(body(ids, layout, rows=rows), body(ids, layout)[rows])
    assert not python_calls
    with pytest.raises(IndexError):
        body(ids, layout, rows=torch.tensor([5]))


class Doubled(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        self.seen = x  # as people do, to look at it later
        return 2 * self.inner(x)


CHANGES = {
    "hook": lambda layer: layer.feed_forward.expand.register_forward_hook(
        lambda m, i, out: 2 * out
    ),
    "pre-hook": lambda layer: layer.feed_forward.register_forward_pre_hook(lambda m, i: 2 * i[0]),
    "module": lambda layer: setattr(layer, "feed_forward", Doubled(layer.feed_forward)),
    "forward": lambda layer: setattr(layer.feed_forward, "forward", lambda x: 2 * x),
    "scale": lambda layer: setattr(layer.self_attention.attend.dot_product, "scale", 9.0),
    "activation": lambda layer: setattr(layer.feed_forward.expand, "activation", "relu"),
    "norm first": lambda layer: setattr(layer.self_residual, "pre_norm", True),
    "no sublayer": lambda layer: setattr(layer, "feed_forward", torch.nn.Identity()),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@torch.no_grad()
def test_a_change_after_the_recording_takes_effect(tmp_path, change, instruction_set):
    model, _ = load(tmp_path, "bert")
    before = packed(model, "bert")
    change(model.body.layers[0])
    after = [packed(model, "bert") for _ in range(3)]
    with as_python():
        assert all(torch.equal(one, packed(model, "bert")) for one in after)
    assert not torch.equal(after[0], before)


def doubled_everywhere(attend):
    def hook(module, arguments, result):
        return (2 * result[0], result[1]) if type(module) is DotProductAttention else None

    return torch.nn.modules.module.register_module_forward_hook(hook)


ATTENTION_CHANGES = {
    "hook": lambda attend: attend.relative_positions.register_forward_hook(lambda m, i, x: -x),
    "none": lambda attend: setattr(attend, "relative_positions", None),
    "forward": lambda attend: setattr(attend.dot_product, "forward", lambda q, *_: (q, None)),
    "global hook": doubled_everywhere,
}


@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.parametrize("change", ATTENTION_CHANGES.values(), ids=ATTENTION_CHANGES)
@torch.no_grad()
def test_a_change_within_attention_takes_effect(tmp_path, change, precision, instruction_set):
    model, _ = load(tmp_path, "t5", precision)
    before = packed(model, "t5")
    with change(model.body.encoder.layers[0].self_attention.attend) or nullcontext():
        assert (packed(model, "t5") - before).std() > 0.01 * before.std()


@torch.no_grad()
def test_a_cache_of_another_type_never_reaches_the_kernel(tmp_path, instruction_set):
    model, cache = load(tmp_path, "gpt2", "float32")[0], Cache()
    with torch.autocast("cpu", torch.bfloat16):
        model.body(torch.tensor([5, 6]), tgt_mask=cache.extend([2]))
    with pytest.raises(ValueError, match="bfloat16"):
        model.body(torch.tensor([7]), tgt_mask=cache.extend([1]))


@torch.no_grad()
def test_replay_comes_back_once_a_hook_is_gone(tmp_path, instruction_set, python_calls):
    model, _ = load(tmp_path, "bert")
    expand = model.body.layers[0].feed_forward.expand
    with expand.register_forward_hook(lambda *_: None):
        packed(model, "bert")
    packed(model, "bert")
    assert python_calls.count(expand) == 1


@pytest.mark.parametrize("lengths", [[3], [9], [6, -1]])
def test_a_replay_refuses_a_layout_that_does_not_fit(tmp_path, lengths, instruction_set):
    body = load(tmp_path, "bert")[0].body
    layer = partial(body._run, body.layers)
    layer(torch.ones(5, 24), Packed([5]))
    with pytest.raises(ValueError, match=r"layout|negative"):
        layer(torch.ones(5, 24), Packed(lengths))
    with pytest.raises(crosshead.CrossheadError, match="24 wide"):
        layer(torch.ones(5, 23), Packed([5]))


@torch.no_grad()
def test_a_model_that_nobody_holds_is_freed_at_once(tmp_path, instruction_set):
    model, _ = load(tmp_path, "bert")
    gc.collect()
    packed(model, "bert")
    gc.disable()
    try:
        primitive = weakref.ref(model.body.layers[0].feed_forward.expand)
        del model
        assert primitive() is None
    finally:
        gc.enable()


def test_tied_tables_stay_one(tmp_path, instruction_set):
    model, _ = load(tmp_path, "t5")
    stacks = model.body.encoder, model.body.decoder
    assert all(stack.embeddings.tokens is model.output.table for stack in stacks)


def test_float32_still_trains_and_then_predicts_with_what_it_learnt(tmp_path, instruction_set):
    model, runtime = load(tmp_path, "t5", "float32")
    with torch.inference_mode():
        search(model, runtime, "t5")
    packed(model, "t5").square().mean().backward()
    relative = model.body.decoder.layers[0].self_attention.attend.relative_positions
    assert relative.weight.grad.any()
    relative.weight.data += torch.randn_like(relative.weight)
    plain = packed(model, "t5").detach()
    before = runtime.engine.profile().attention_seconds
    with torch.no_grad():
        torch.testing.assert_close(packed(model, "t5"), plain, atol=1e-4, rtol=1e-4)
    assert runtime.engine.profile().attention_seconds > before


def test_a_copy_of_a_float32_model_needs_no_kernels(tmp_path, instruction_set):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    model, file = crosshead.load(tmp_path, precision="float32").model, io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    for twin in (copy.deepcopy(model), torch.load(file, weights_only=False)):
        assert type(twin.body.layers[0].self_attention.attend) is Attend
        assert torch.equal(packed(twin, "bert"), packed(model, "bert"))


REWRITES = {
    "split": lambda self, x: self.contract(self.expand(x).split(40, dim=-1)[0]),
    "cat": lambda self, x: self.contract(torch.cat(self.expand(x).chunk(2, -1)[::-1], -1)),
    "arithmetic": lambda self, x: self.contract(self.expand(x) * 0.5 - 1),
    "shape": lambda self, x: self.contract(self.expand(x)) / x.shape[0],
    "branch": lambda self, x: self.contract(self.expand(x)) if x.sum() > 0 else x,
    "type": lambda self, x: self.contract(self.expand(x)) if isinstance(x, torch.Tensor) else x,
}


@pytest.mark.parametrize("rewrite", REWRITES.values(), ids=REWRITES)
@torch.no_grad()
def test_any_python_in_a_layer_gives_its_own_result(
    tmp_path, rewrite, instruction_set, monkeypatch
):
    monkeypatch.setattr(FeedForward, "forward", rewrite)
    model, _ = load(tmp_path, "bert")
    results = [packed(model, "bert") for _ in range(3)]
    with as_python():
        assert all(torch.equal(one, packed(model, "bert")) for one in results)
