"""The sizes and switches of a Transformer."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

from .checks import check_fields

Activation = Literal["relu", "gelu", "gelu_tanh", "silu", "tanh"]
NormKind = Literal["layer", "layer_without_bias", "rms"]
PositionKind = Literal[
    "sinusoidal", "sinusoidal_inclusive", "learned", "relative", "learned_and_relative", "rotary"
]


@dataclass(frozen=True, kw_only=True)
class LayerSpec:
    """What one layer does differently from the paper's."""

    key_value_heads: int | None = None  # fewer than the query heads: each serves a group of them
    window: int | None = None  # a token sees only those fewer than this many places away
    query_key_norm: bool = False  # norm each head's queries and keys
    rotary_base: float = 10_000.0  # with rotary positions, about the longest wavelength
    rotary_scaling: tuple[float, float, float] | None = None  # see RotaryPositions
    scale: float | None = None  # of the attention scores. None: as Config says
    attention_bias: tuple[bool, bool] | None = None  # into and out of attention. None: Config.bias
    first_norm: bool = True  # False where the embeddings' norm comes just before
    output_norms: bool = False  # also norm what each sublayer gives


@dataclass(frozen=True)
class Config:
    """The defaults give the original paper's base model, with each norm before its sublayer."""

    vocab_size: int
    width: int = 512
    heads: int = 8
    layers: int | tuple[LayerSpec, ...] = 6  # how many, or a spec for each
    _: KW_ONLY
    feed_forward_width: int | None = None  # None: 4 * width
    head_width: int | None = None  # None: width / heads

    # Sublayers
    pre_norm: bool = True
    norm: NormKind = "layer"
    norm_epsilon: float = 1e-5
    activation: Activation = "relu"
    gated: bool = False  # a second projection multiplies the feed-forward's activations
    bias: bool = True
    scale_scores: bool = True  # divide attention scores by sqrt(head_width)
    scale_scores_by_depth: bool = False  # and by the layer's number

    # Embeddings
    scale_embeddings: bool = True  # multiply by sqrt(width) on the way in
    scale_output: bool = False  # divide by it before the projection onto the vocabulary
    embedding_norm: bool = False
    segments: int = 0  # rows of a table that tells the two texts of a pair apart
    positions: PositionKind = "sinusoidal"
    max_positions: int = 1024  # a table's size; relative and rotary positions need none
    position_offset: int = 0  # unused rows at the top of a learned table
    unnumbered_token: int | None = None  # a token that takes up no position
    relative_buckets: int = 32
    relative_reach: int = 128  # distances beyond this all look alike

    dropout: float = 0.1  # on each sublayer's output
    embedding_dropout: float | None = None  # None: as dropout
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0

    # The decoder of an EncoderDecoder. None: as the encoder, and one token table serves both.
    decoder_layers: int | None = None
    decoder_heads: int | None = None
    decoder_feed_forward_width: int | None = None
    decoder_vocab_size: int | None = None

    start_token: int = 0  # what an EncoderDecoder's decoder reads first
    end_token: int | None = None  # what ends an output, unless a checkpoint's settings say

    # What a checkpoint said besides, carried along so that saving loses none of it.
    origin: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        specs = list(self.layers) if isinstance(self.layers, tuple) and self.layers else []
        for part in (self, *specs):
            check_fields(part)
        if self.head_width is None and self.width % self.heads:
            raise ValueError(f"a width of {self.width} does not divide into {self.heads} heads")
        if any(self.heads % (spec.key_value_heads or 1) for spec in specs):
            raise ValueError(f"{self.heads} heads do not divide among the key/value heads")

    @property
    def depth(self) -> int:
        """The number of layers."""
        return self.layers if isinstance(self.layers, int) else len(self.layers)

    def layer(self, depth: int) -> LayerSpec:
        """The spec of a layer, counted from 1."""
        return LayerSpec() if isinstance(self.layers, int) else self.layers[depth - 1]

    def for_decoder(self) -> "Config":
        """This config with the decoder's sizes in place of the encoder's."""
        return replace(
            self,
            layers=self.decoder_layers or self.layers,
            heads=self.decoder_heads or self.heads,
            feed_forward_width=self.decoder_feed_forward_width or self.feed_forward_width,
            vocab_size=self.decoder_vocab_size or self.vocab_size,
        )
