"""The three bodies: encoder, decoder, and both together. Ids in, hidden states out."""

from collections.abc import Sequence

from torch import Tensor, nn

from .checks import check_layout
from .config import Config
from .embeddings import Embeddings
from .layers import DecoderLayer, EncoderLayer
from .masks import Mask, decoder_mask
from .packed import Packed
from .primitives import Norm


class Stack(nn.Module):
    """Embeddings, layers, and a last norm if the layers' own norms come first."""

    def __init__(self, config: Config, layers: Sequence[EncoderLayer | DecoderLayer]) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(layers)
        self.norm = Norm(config) if config.pre_norm else nn.Identity()
        shared = layers[0].self_attention.attend.relative_positions
        for layer in layers:  # one table of relative positions serves the whole stack
            layer.self_attention.attend.relative_positions = shared

    @staticmethod
    def _run(layers: nn.ModuleList, x: Tensor, *context: Mask, **for_last: Tensor) -> Tensor:
        """Each layer in turn. Only the last one gets `for_last`."""
        for depth, layer in enumerate(layers, start=1):
            x = layer(x, *context, **(for_last if depth == len(layers) else {}))
        return x


class Encoder(Stack):
    """Every token sees every other."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, [EncoderLayer(config, depth=n + 1) for n in range(config.depth)])

    def forward(
        self,
        ids: Tensor,  # (batch, tokens)
        mask: Mask = None,
        segments: Tensor | None = None,
        *,
        rows: Tensor | None = None,  # of packed tokens, the only ones wanted
    ) -> Tensor:
        x = self.embeddings(ids, mask, segments)
        x = self._run(self.layers, x, mask, **({} if rows is None else {"rows": rows}))
        return self.norm(x)  # (batch, tokens, width)


class Decoder(Stack):
    """Every token sees those before it and, through cross-attention, the encoder's memory."""

    def __init__(self, config: Config, *, cross_attention: bool = True) -> None:
        layers = [
            DecoderLayer(config, cross_attention=cross_attention, depth=n + 1)
            for n in range(config.depth)
        ]
        super().__init__(config, layers)
        self.local = any(layer.local for layer in layers)

    def forward(
        self,
        ids: Tensor,  # (batch, tokens)
        memory: Tensor | None = None,  # (batch, source tokens, width)
        src_mask: Mask = None,
        tgt_mask: Mask = None,  # causal, unless it is (batch, queries, keys) and so says otherwise
    ) -> Tensor:
        check_layout(ids, tgt_mask)
        tgt_mask = decoder_mask(tgt_mask, ids.shape[-1], ids.device, self.local)
        if isinstance(src_mask, Packed) and isinstance(tgt_mask, Packed):
            src_mask = src_mask.seen_by(tgt_mask)
        elif memory is not None and Packed in (type(src_mask), type(tgt_mask)):
            raise ValueError("source and target must be both packed or both padded")
        x = self.embeddings(ids, tgt_mask)
        x = self._run(self.layers, x, memory, src_mask, tgt_mask)
        return self.norm(x)  # (batch, tokens, width)


class EncoderDecoder(nn.Module):
    """The encoder reads the source once; the decoder writes the target while looking at it."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.decoder = Decoder(config.for_decoder())
        if config.decoder_vocab_size is None:
            self.decoder.embeddings.tokens.weight = self.encoder.embeddings.tokens.weight

    def encode(self, src: Tensor, src_mask: Mask = None) -> Tensor:
        return self.encoder(src, src_mask)

    def decode(self, memory: Tensor, src_mask: Mask, tgt: Tensor, tgt_mask: Mask = None) -> Tensor:
        return self.decoder(tgt, memory, src_mask, tgt_mask)

    def forward(
        self, src: Tensor, tgt: Tensor, src_mask: Mask = None, tgt_mask: Mask = None
    ) -> Tensor:
        return self.decode(self.encode(src, src_mask), src_mask, tgt, tgt_mask)


Body = Encoder | Decoder | EncoderDecoder
