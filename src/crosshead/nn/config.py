"""The sizes and switches of a Transformer."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, get_args

Activation = Literal["relu", "gelu", "gelu_tanh", "silu", "tanh"]
NormKind = Literal["layer", "rms"]
PositionKind = Literal["sinusoidal", "learned", "relative"]


@dataclass(frozen=True)
class Config:
    """The defaults give the original paper's base model, with each norm before its sublayer."""

    vocab_size: int
    width: int = 512
    heads: int = 8
    layers: int = 6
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
    max_positions: int = 1024  # relative positions have no such limit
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
        for name, value in vars(self).items():
            is_size = name.endswith(
                ("size", "width", "heads", "layers", "max_positions", "reach", "buckets")
            )
            if is_size and value is not None and not (isinstance(value, int) and value > 0):
                raise ValueError(f"{name} must be a positive whole number, not {value!r}")
            is_fraction = name.endswith(("dropout", "epsilon")) and value is not None
            if is_fraction and not (isinstance(value, int | float) and 0 <= value <= 1):
                raise ValueError(f"{name} must be between 0 and 1, not {value!r}")
        if self.head_width is None and self.width % self.heads:
            raise ValueError(f"a width of {self.width} does not divide into {self.heads} heads")
        choices = {"activation": Activation, "norm": NormKind, "positions": PositionKind}
        for name, kind in choices.items():
            if getattr(self, name) not in get_args(kind):
                raise ValueError(f"{name} is one of {get_args(kind)}, not {getattr(self, name)!r}")

    def for_decoder(self) -> "Config":
        """This config with the decoder's sizes in place of the encoder's."""
        return replace(
            self,
            layers=self.decoder_layers or self.layers,
            heads=self.decoder_heads or self.heads,
            feed_forward_width=self.decoder_feed_forward_width or self.feed_forward_width,
            vocab_size=self.decoder_vocab_size or self.vocab_size,
        )
