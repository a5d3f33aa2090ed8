"""Models in float32, for your own head and training loop."""

import os

from ..errors import CrossheadError
from ..nn.heads import Head
from ..nn.stacks import Body
from ..text.tokenizer import Tokenizer
from .checkpoint import Checkpoint


def load_body(model: str | os.PathLike[str]) -> tuple[Body, Tokenizer]:
    """A checkpoint's Encoder, Decoder or EncoderDecoder without its head, in eval mode."""
    checkpoint = Checkpoint(model)
    tokenizer = checkpoint.tokenizer()
    return checkpoint.body(), tokenizer


def load_model(model: str | os.PathLike[str]) -> tuple[Head, Tokenizer]:
    """A checkpoint's body under the head that it was saved with, in eval mode."""
    checkpoint = Checkpoint(model)
    if checkpoint.head is None:
        raise CrossheadError(
            f"{checkpoint.name} has none of Crosshead's heads: {checkpoint.describe_head()}. "
            "Use crosshead.load_body()."
        )
    tokenizer = checkpoint.tokenizer()
    return checkpoint.model(checkpoint.head), tokenizer
