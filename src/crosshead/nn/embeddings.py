"""From token ids to vectors that also say where each token stands."""

import torch
from torch import Tensor, nn

from .checks import check_layout
from .config import Config
from .masks import Mask, positions_of, real_tokens
from .packed import Packed
from .positions import SinusoidalPositions
from .primitives import Embedding, Norm


class Embeddings(nn.Module):
    """The token's vector plus its position's, plus its segment's where there are segments."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.tokens = Embedding(config.vocab_size, config.width)
        self.positions: nn.Module | None = None  # relative and rotary ones act inside attention
        if config.positions.startswith("learned"):
            self.positions = Embedding(config.position_offset + config.max_positions, config.width)
        elif config.positions.startswith("sinusoidal"):
            self.positions = SinusoidalPositions(config)
        self.segments = Embedding(config.segments, config.width) if config.segments else None
        self.norm = Norm(config) if config.embedding_norm else nn.Identity()
        rate = config.embedding_dropout
        self.dropout = nn.Dropout(config.dropout if rate is None else rate)

    def forward(self, ids: Tensor, mask: Mask = None, segments: Tensor | None = None) -> Tensor:
        check_layout(ids, mask)
        x = self.tokens(ids)  # (..., width)
        if self.config.scale_embeddings:
            x = x * self.config.width**0.5
        if self.segments is not None:
            x = x + self.segments(torch.zeros_like(ids) if segments is None else segments)
        if self.positions is not None:
            x = x + self.positions(self._position_rows(ids, mask))
        return self.dropout(self.norm(x))

    def _position_rows(self, ids: Tensor, mask: Mask) -> Tensor:
        config = self.config
        longest = max(mask.key_lengths, default=0) if isinstance(mask, Packed) else ids.shape[-1]
        if longest > config.max_positions:
            raise ValueError(f"{longest} tokens, but max_positions is {config.max_positions}")
        positions = positions_of(ids, mask)
        if config.unnumbered_token is not None:
            # Such a token gets the row before the first, and those after it move up.
            skipped = (ids == config.unnumbered_token) & real_tokens(ids, mask)
            before = skipped.cumsum(dim=-1) - skipped.long()
            starts = torch.arange(ids.shape[-1], device=ids.device) - positions
            if isinstance(mask, Packed):  # whose positions may go on from a cache
                starts = mask.moved(mask.starts, ids.device)[mask.moved(mask.owners, ids.device)]
            positions = (positions - before + before.gather(-1, starts)).masked_fill(skipped, -1)
        return positions + config.position_offset
