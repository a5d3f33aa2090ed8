"""Heads turn a body's hidden states into the answer to one job. Any head fits any body."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import Tensor, nn

from .checks import check_choice, label_names
from .config import Activation
from .masks import Mask, positions_of, real_tokens
from .packed import Packed
from .pooling import Pooling, packed_rows, pool
from .primitives import Linear, Norm, Projection
from .stacks import Body, Decoder, Encoder, EncoderDecoder

Problem = Literal["one_label", "multi_label", "regression"]  # how a classifier's logits are read


class Head(nn.Module):
    """A body, and the means to run it on one text whichever kind it is.

    Any head may begin with one more layer and a norm: `transform` is that layer's activation.
    """

    def __init__(
        self, body: Body, transform: Activation | None = None, transform_bias: bool = True
    ) -> None:
        super().__init__()
        self.body, width = body, body.config.width
        self.transform = (
            Linear(width, width, transform_bias, transform) if transform else nn.Identity()
        )
        self.norm = Norm(body.config) if transform else nn.Identity()

    def hidden_states(
        self, ids: Tensor, mask: Mask = None, segments: Tensor | None = None
    ) -> Tensor:
        if isinstance(self.body, Decoder):
            return self.body(ids, tgt_mask=mask)
        if isinstance(self.body, EncoderDecoder):  # the decoder reads the same text, one behind
            start = self.body.config.start_token
            behind = ids.masked_fill(~real_tokens(ids, mask), start).roll(1, dims=-1)
            behind = behind.masked_fill(positions_of(ids, mask) == 0, start)
            padding = real_tokens(ids, mask) if isinstance(mask, Tensor) else mask
            return self.body(ids, behind, padding, padding)
        return self.body(ids, mask, segments)


class SequenceClassifier(Head):
    """One token's vector, dropout, linear: (batch, labels) logits.

    The token is an encoder's first or a decoder's last, the only one there that has seen them all.
    Published classifiers often put one more layer before the dropout: `pooler` is its activation.
    """

    def __init__(
        self,
        body: Body,
        labels: int | Sequence[str],
        *,
        dropout: float = 0.1,
        pooling: Pooling | None = None,
        pooler: Activation | None = None,
        bias: bool = True,
        problem: Problem = "one_label",
        **transform: Any,
    ) -> None:
        pooling = pooling or ("first" if isinstance(body, Encoder) else "last")
        check_choice("pooling", pooling, Pooling)
        check_choice("problem", problem, Problem)
        super().__init__(body, **transform)
        width = body.config.width
        self.labels, self.pooling, self.problem = label_names(labels), pooling, problem
        self.pooler = Linear(width, width, activation=pooler) if pooler else nn.Identity()
        self.dropout = nn.Dropout(dropout)
        self.output = Linear(width, len(self.labels), bias)

    def forward(self, ids: Tensor, mask: Mask = None, segments: Tensor | None = None) -> Tensor:
        return self.classify(self.pooled(ids, mask, segments))

    def pooled(self, ids: Tensor, mask: Mask = None, segments: Tensor | None = None) -> Tensor:
        """One vector for each text: (batch, width)."""
        if isinstance(self.body, Encoder) and isinstance(mask, Packed) and self.pooling != "mean":
            return self.body(ids, mask, segments, rows=packed_rows(mask, self.pooling))
        return pool(self.hidden_states(ids, mask, segments), ids, mask, self.pooling)

    def classify(self, pooled: Tensor) -> Tensor:
        """The logits for those vectors."""
        return self.output(self.dropout(self.pooler(self.norm(self.transform(pooled)))))


class TokenClassifier(Head):
    """Dropout and a linear map on every token: (batch, tokens, labels) logits."""

    def __init__(
        self, body: Body, labels: int | Sequence[str], *, dropout: float = 0.1, **transform: Any
    ) -> None:
        super().__init__(body, **transform)
        self.labels = label_names(labels)
        self.dropout = nn.Dropout(dropout)
        self.output = Linear(body.config.width, len(self.labels))

    def forward(self, ids: Tensor, mask: Mask = None, segments: Tensor | None = None) -> Tensor:
        hidden = self.norm(self.transform(self.hidden_states(ids, mask, segments)))
        return self.output(self.dropout(hidden))


class SpanExtractor(Head):
    """Scores each token as an answer's start and as its end: two (batch, tokens) logits."""

    def __init__(self, body: Body, *, dropout: float = 0.0, **transform: Any) -> None:
        super().__init__(body, **transform)
        self.dropout = nn.Dropout(dropout)
        self.output = Linear(body.config.width, 2)

    def forward(
        self, ids: Tensor, mask: Mask = None, segments: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        hidden = self.norm(self.transform(self.hidden_states(ids, mask, segments)))
        start, end = self.output(self.dropout(hidden)).unbind(-1)
        return start, end


class LanguageModel(Head):
    """Scores the whole vocabulary at every token: (batch, tokens, vocab_size) logits.

    On an encoder that fills in masked tokens; on a decoder it predicts the next one. `tied` reuses
    the token embeddings as the projection.
    """

    def __init__(
        self,
        body: Body,
        *,
        tied: bool = True,
        bias: bool = False,
        transform: Activation | None = None,
        **more: Any,
    ) -> None:
        super().__init__(body, transform, **more)
        stack = body.decoder if isinstance(body, EncoderDecoder) else body
        self.output = Projection(stack.config.width, stack.config.vocab_size, bias)
        if tied:
            self.output.weight = stack.embeddings.tokens.weight

    def forward(self, *inputs: Tensor | Mask, **named: Tensor | Mask) -> Tensor:
        """Takes `(src, tgt, src_mask, tgt_mask)` on an EncoderDecoder, else `(ids, mask)`."""
        read: Any = self.body if isinstance(self.body, EncoderDecoder) else self.hidden_states
        return self.project(read(*inputs, **named))

    def project(self, hidden: Tensor) -> Tensor:
        if self.body.config.scale_output:
            hidden = hidden * self.body.config.width**-0.5
        return self.output(self.norm(self.transform(hidden)))
