"""The encoder layer and the decoder layer. Vectors in, vectors out: (..., width)."""

from collections.abc import Callable

from torch import Tensor, nn

from .attention import MultiHeadAttention
from .config import Config
from .masks import Mask, decoder_mask
from .primitives import Linear, Norm


class FeedForward(nn.Module):
    """Two linear maps with an activation between them, applied to each token alone."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        inner = config.feed_forward_width or 4 * config.width
        self.expand = Linear(config.width, inner, config.bias, config.activation)
        self.gate = Linear(config.width, inner, config.bias) if config.gated else None
        self.dropout = nn.Dropout(config.activation_dropout)
        self.contract = Linear(inner, config.width, config.bias)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.expand(x)
        if self.gate is not None:
            hidden = hidden * self.gate(x)
        return self.contract(self.dropout(hidden))


class Residual(nn.Module):
    """Adds a sublayer's output to its input, with a norm before the sublayer or after the sum."""

    def __init__(self, config: Config, *, norm: bool = True, output_norm: bool = False) -> None:
        super().__init__()
        self.pre_norm = config.pre_norm
        self.norm = Norm(config) if norm or not config.pre_norm else nn.Identity()
        self.output_norm = Norm(config) if output_norm else None
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        update = sublayer(self.norm(x) if self.pre_norm else x)
        update = self.dropout(self.output_norm(update) if self.output_norm else update)
        return x + update if self.pre_norm else self.norm(x, update)  # norm(x + update)


class EncoderLayer(nn.Module):
    """Self-attention, then feed-forward."""

    def __init__(self, config: Config, *, depth: int = 1) -> None:
        super().__init__()
        spec = config.layer(depth)
        self.self_attention = MultiHeadAttention(config, depth=depth)
        self.self_residual = Residual(config, norm=spec.first_norm, output_norm=spec.output_norms)
        self.feed_forward = FeedForward(config)
        self.feed_forward_residual = Residual(config, output_norm=spec.output_norms)

    def forward(self, x: Tensor, mask: Mask = None, *, rows: Tensor | None = None) -> Tensor:
        x = self.self_residual(x, lambda x: self.self_attention(x, x, x, mask))
        if rows is not None:  # from here on tokens do not mix, so the unwanted ones can go
            x = x[rows]
        return self.feed_forward_residual(x, self.feed_forward)


class DecoderLayer(nn.Module):
    """Masked self-attention, cross-attention over the encoder's memory, then feed-forward.

    A decoder-only model is this layer without cross-attention.
    """

    def __init__(self, config: Config, *, cross_attention: bool = True, depth: int = 1) -> None:
        super().__init__()
        spec = config.layer(depth)
        self.local = bool(spec.window)
        self.self_attention = MultiHeadAttention(config, causal=True, depth=depth)
        self.self_residual = Residual(config, norm=spec.first_norm, output_norm=spec.output_norms)
        if cross_attention:
            self.cross_attention = MultiHeadAttention(config, cross=True, depth=depth)
            self.cross_residual = Residual(config)
        self.feed_forward = FeedForward(config)
        self.feed_forward_residual = Residual(config, output_norm=spec.output_norms)

    def forward(
        self, x: Tensor, memory: Tensor | None = None, src_mask: Mask = None, tgt_mask: Mask = None
    ) -> Tensor:
        tgt_mask = decoder_mask(tgt_mask, x.shape[-2], x.device, self.local)
        x = self.self_residual(x, lambda x: self.self_attention(x, x, x, tgt_mask))
        if memory is not None:
            if not hasattr(self, "cross_attention"):
                raise ValueError("memory was given to a decoder without cross-attention")
            x = self.cross_residual(x, lambda x: self.cross_attention(x, memory, memory, src_mask))
        return self.feed_forward_residual(x, self.feed_forward)
