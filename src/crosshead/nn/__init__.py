"""The Transformer, on PyTorch alone.

A good reading order: config, attention, embeddings, layers, stacks, heads. They use the small parts
in masks, positions, primitives and pooling. The rest (layouts, packed, cache, checks, hooks,
trace) changes how tokens are laid out, checked or watched, and none of the arithmetic.
"""

from .attention import DotProductAttention, MultiHeadAttention, attention
from .cache import Cache
from .config import Config, LayerSpec
from .embeddings import Embeddings
from .heads import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from .layers import DecoderLayer, EncoderLayer, FeedForward, Residual
from .masks import causal_mask
from .packed import Packed
from .stacks import Decoder, Encoder, EncoderDecoder
from .trace import trace_attention

__all__ = [
    "Cache",
    "Config",
    "Decoder",
    "DecoderLayer",
    "DotProductAttention",
    "Embeddings",
    "Encoder",
    "EncoderDecoder",
    "EncoderLayer",
    "FeedForward",
    "LanguageModel",
    "LayerSpec",
    "MultiHeadAttention",
    "Packed",
    "Residual",
    "SequenceClassifier",
    "SpanExtractor",
    "TokenClassifier",
    "attention",
    "causal_mask",
    "trace_attention",
]
