"""The sizes and published recipes of models that are trained from nothing."""

from typing import NamedTuple

from ...checkpoints.families.marian import MARIAN
from ...checkpoints.families.pegasus import PEGASUS
from ...checkpoints.family import Family
from ...declarations.training import Settings
from ..data.corpus import Corpus

# With fewer pairs than this, a published recipe's huge batches would make too few updates.
FEWEST_FOR_PUBLISHED = 10_000


class Preset(NamedTuple):
    width: int
    layers: int  # in each stack
    heads: int
    feed_forward_width: int
    translator: Family  # whose shape its encoder-decoder has
    beams: int
    length_penalty: float
    # The published recipe for translation
    vocabulary: int
    dropout: float
    learning_rate: float
    steps: int
    warmup_steps: int
    batch_tokens: int
    averaged: int
    # For any shorter run
    short_vocabulary: int
    short_batch_tokens: int


PRESETS = {
    # Transformer-Tiny, with each norm before its sublayer, which learns faster at first.
    "tiny": Preset(
        *(128, 4, 4, 256, PEGASUS),
        beams=5,
        length_penalty=1.0,
        vocabulary=10_260,  # 10,000 merges, the bytes and the special tokens
        dropout=0.3,
        learning_rate=0.005,
        steps=8000,
        warmup_steps=2000,
        batch_tokens=8000,
        averaged=10,
        short_vocabulary=6000,
        short_batch_tokens=1500,
    ),
    # "Attention Is All You Need", whose peak rate is (width * warmup_steps) ** -0.5.
    "base": Preset(
        *(512, 6, 8, 2048, MARIAN),
        beams=4,
        length_penalty=0.6,
        vocabulary=37_000,
        dropout=0.1,
        learning_rate=0.0007,
        steps=100_000,
        warmup_steps=4000,
        batch_tokens=25_000,
        averaged=5,
        short_vocabulary=16_000,
        short_batch_tokens=4000,
    ),
}


def follows_published(task: str, settings: Settings, corpus: Corpus) -> bool:
    enough = len(corpus.train.examples) >= FEWEST_FOR_PUBLISHED
    budget = settings["minutes"] or settings["epochs"] or settings["steps"]
    return bool(settings["scratch"]) and task == "translate" and enough and not budget
