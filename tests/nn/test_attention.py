import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from crosshead.nn import (
    Config,
    DecoderLayer,
    DotProductAttention,
    Encoder,
    EncoderDecoder,
    EncoderLayer,
    MultiHeadAttention,
    Packed,
    attention,
    causal_mask,
    trace_attention,
)

CONFIG = Config(vocab_size=30, width=16, heads=4, layers=2, dropout=0.0)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 2**16))
def test_equals_pytorchs_attention_and_hides_exactly(queries, keys, seed):
    torch.manual_seed(seed)
    query, key, value = torch.randn(2, queries, 8), torch.randn(2, keys, 8), torch.randn(2, keys, 5)
    mask = torch.rand(2, queries, keys) < 0.6
    output, weights = attention(query, key, value, mask)
    assert_close(output, scaled_dot_product_attention(query, key, value, mask))
    assert (weights[~mask] == 0).all()
    assert_close(weights.sum(-1), mask.any(-1).float())


def test_causal_mask_is_the_lower_triangle():
    assert causal_mask(3).tolist() == [[[1, 0, 0], [1, 1, 0], [1, 1, 1]]]


def test_heads_equal_pytorchs_multi_head_attention():
    ours, theirs = MultiHeadAttention(CONFIG), torch.nn.MultiheadAttention(16, 4, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias = ours.query_key_value.parameters()
    theirs.out_proj = ours.output
    x = torch.randn(2, 5, 16)
    expected, _ = theirs(x, x, x, attn_mask=~causal_mask(5)[0])
    assert_close(ours(x, x, x, causal_mask(5)), expected)
    key, value = torch.randn(2, 2, 7, 16)
    assert_close(ours(x, key, value), theirs(x, key, value)[0])


@pytest.mark.parametrize("layer", [EncoderLayer, DecoderLayer])
@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (torch.ones(5, 5).tril(), "a mask for ids"),
        (torch.tensor([[0, 0, 0, -1e9, -1e9]]), "not added to scores"),
    ],
)
def test_masks_of_other_conventions_are_refused_not_misread(layer, mask, message):
    with pytest.raises(ValueError, match=message):
        layer(CONFIG)(
            torch.randn(1, 5, 16), **{"mask" if layer is EncoderLayer else "tgt_mask": mask}
        )


def test_lengths_four_one_and_zero_are_finite_with_and_without_weights():
    encoder, ids = Encoder(CONFIG), torch.randint(30, (3, 4))
    mask = torch.arange(4) < torch.tensor([[4], [1], [0]])
    plain = encoder(ids, mask)
    traced, weights = trace_attention(encoder, ids, mask)
    assert torch.equal(plain, traced)
    (plain + traced).square().sum().backward()
    assert plain.isfinite().all()
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())
    assert [bool((one[2] == 0).all()) for one in weights.values()] == [True, True]


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("dtype", [torch.bool, torch.long, torch.uint8, torch.float])
def test_masks_with_holes_mean_the_same_in_every_type(dtype, training):
    encoder, ids = Encoder(CONFIG), torch.randint(30, (2, 4))
    mask = torch.tensor([[0, 0, 1, 1], [1, 0, 1, 0]]).bool()
    expected = encoder.eval()(ids, mask)[mask]
    changed = torch.where(mask, ids, (ids + 1) % 30)
    assert torch.equal(encoder.train(training)(changed, mask.to(dtype))[mask], expected)


def test_every_layers_weights_come_on_request_and_are_not_kept():
    model = EncoderDecoder(CONFIG)
    _, weights = trace_attention(model, torch.randint(30, (1, 5)), torch.randint(30, (1, 3)))
    shapes = {"encoder.layers.1.self_attention": (5, 5), "decoder.layers.1.cross_attention": (3, 5)}
    assert len(weights) == 6
    assert all(weights[name].shape == (1, 4, *shape) for name, shape in shapes.items())
    assert (weights["decoder.layers.0.self_attention"].triu(1) == 0).all()
    assert not any(module._forward_hooks for module in model.modules())


def test_a_users_attention_gets_plain_tensors_even_when_packed():
    class Mine(DotProductAttention):
        def forward(self, query, key, value, mask, bias):
            shapes.append((query.shape, mask.dtype))
            return super().forward(query, key, value, mask, bias)

    shapes, encoder = [], Encoder(CONFIG)
    encoder.layers[0].self_attention.attend.dot_product = Mine()
    encoder(torch.randint(30, (5,)), Packed([3, 2]))
    assert shapes == [((2, 4, 3, 4), torch.bool)]
