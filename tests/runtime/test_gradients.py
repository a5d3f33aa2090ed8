"""The kernels that train, against PyTorch's own autograd."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from crosshead.nn import Config, EncoderDecoder, LanguageModel, Packed
from crosshead.runtime import gradients, kernels
from crosshead.runtime.training_kernels import TrainingAttend, use_training_kernels


@pytest.fixture
def engine(instruction_set):
    return kernels.engine(instruction_set, 2)


@given(st.integers(1, 70), st.integers(1, 600), st.integers(1, 600), st.booleans(), st.booleans())
def test_a_product_is_pytorchs_on_any_number_of_threads(engine, rows, columns, depth, one, other):
    left = torch.randn(depth, rows).T if one else torch.randn(rows, depth)
    right = torch.randn(columns, depth).T if other else torch.randn(depth, columns)
    bias = torch.randn(columns)
    actual = gradients.product(engine, left, right, bias)
    torch.testing.assert_close(actual, left @ right + bias, atol=2e-4, rtol=0)
    alone = kernels.engine(kernels.instruction_set(), 1)
    assert torch.equal(actual, gradients.product(alone, left, right, bias))


@given(
    st.lists(st.tuples(st.integers(1, 110), st.integers(1, 110)), min_size=1, max_size=4),
    st.sampled_from([3, 16, 20]),
    st.sampled_from([0.0, 0.1]),
)
def test_a_whole_models_loss_and_gradients_are_the_plain_ones(engine, lengths, size, smoothing):
    config = Config(37, 2 * size, 2, 1, dropout=0.0, activation="gelu", gated=True)
    plain = LanguageModel(EncoderDecoder(config), bias=True)
    fast = copy.deepcopy(plain)
    use_training_kernels(fast, engine)
    assert isinstance(fast.body.decoder.layers[0].cross_attention.attend, TrainingAttend)
    layouts = [Packed(side) for side in zip(*lengths, strict=True)]
    src, tgt, targets = (torch.randint(37, (sum(layouts[side].lengths),)) for side in (0, 1, 1))

    expected = functional.cross_entropy(
        plain(src, tgt, *layouts), targets, label_smoothing=smoothing
    )
    logits = fast(src, tgt, *layouts)
    actual = gradients.cross_entropy(engine, logits, targets, smoothing, 1 / len(targets))
    for loss in (expected, actual):
        (3 * loss).backward()
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *({name: one.grad for name, one in model.named_parameters()} for model in (fast, plain))
    )


def test_dropout_is_even_independent_seeded_and_the_same_backwards(engine):
    x = torch.ones(300, 301, requires_grad=True)
    torch.manual_seed(1)
    first, second = (gradients.drop(engine, x, 0.3) for _ in range(2))
    first.sum().backward()
    assert torch.equal(x.grad, first)
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    gone = (first == 0).flatten()
    for other in (gone.roll(1), gone.roll(8), gone.roll(256), (second == 0).flatten()):
        assert (gone & other).float().mean().item() == pytest.approx(0.09, abs=0.005)
    torch.manual_seed(1)
    assert torch.equal(gradients.drop(engine, x, 0.3), first)


def test_attentions_dropout_falls_on_the_weights_and_the_backward_pass_knows_where(engine):
    layout, (query, key) = Packed([60], causal=True), torch.randn(2, 60, 60)
    inputs = [x.requires_grad_() for x in (query, key, torch.eye(60))]
    dropped = gradients.packed_attention(engine, layout, 1, 0.1, 0.25, *inputs)  # the weights
    visible = torch.ones(60, 60, dtype=torch.bool).tril()
    assert (dropped[visible] == 0).float().mean().item() == pytest.approx(0.25, abs=0.04)

    weights = (0.1 * query @ key.T).masked_fill(~visible, -torch.inf).softmax(dim=-1)
    expected, above = (weights * (dropped != 0) / 0.75) @ inputs[2], torch.randn(60, 60)
    torch.testing.assert_close(dropped, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, inputs, above) for x in (dropped, expected))
    )


def test_a_target_outside_the_vocabulary_is_refused(engine):
    with pytest.raises(ValueError, match="outside the vocabulary"):
        gradients.cross_entropy(engine, torch.zeros(1, 4), torch.tensor([4]), 0.0, 1.0)
