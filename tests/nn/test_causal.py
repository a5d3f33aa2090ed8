"""A causal attention hides the future by itself, whatever its positions, window and mask."""

import pytest
import torch

from crosshead.nn import Cache, Config, Decoder, LayerSpec, MultiHeadAttention


def config(positions="rotary", **spec):
    return Config(
        vocab_size=20, width=16, heads=4, positions=positions, layers=(LayerSpec(**spec),)
    )


@pytest.mark.parametrize("positions", ["learned", "relative", "rotary"])
@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize("mask", [None, torch.ones(2, 6), torch.ones(2, 1, 6)])
@pytest.mark.parametrize("gradients", [True, False])
def test_no_output_depends_on_a_later_token(positions, window, mask, gradients):
    attend = MultiHeadAttention(config(positions, window=window), causal=True).eval()
    x = torch.randn(2, 6, 16)
    with torch.set_grad_enabled(gradients):
        whole, start = attend(x, x, x, mask), x[:, :4]
        torch.testing.assert_close(whole[:, :4], attend(start, start, start))
        torch.testing.assert_close(whole[:, 4:], attend(x[:, 4:], x, x, mask))


def test_second_and_forward_derivatives():
    attend = MultiHeadAttention(config(key_value_heads=2), causal=True).eval().double()
    x = torch.randn(1, 3, 16, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: attend(x, x, x), x)
    attend.requires_grad_(False)
    assert torch.autograd.gradcheck(lambda x: attend(x, x, x), x, check_forward_ad=True)


def test_a_local_cache_refuses_what_it_cannot_do():
    decoder, cache = Decoder(config(window=3), cross_attention=False), Cache()
    first, _ = cache.extend([2]), cache.extend([1])
    with pytest.raises(ValueError, match="before the next"):
        decoder(torch.tensor([1, 2]), tgt_mask=first)
    assert not cache.rewind(4)
