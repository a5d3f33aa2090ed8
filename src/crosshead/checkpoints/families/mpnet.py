"""MPNet: RoBERTa with T5's relative positions as well as learned ones, and no segments."""

from dataclasses import replace

from ..family import Names, if_tied, within
from . import bert
from .roberta import roberta

LAYER: Names = {
    **bert.LAYER,
    "self_attention.query_key_value": tuple(f"attention.attn.{part}" for part in "qkv"),
    "self_attention.output": "attention.attn.o",
    "self_residual.norm": "attention.LayerNorm",
}
LIKE_ROBERTA = roberta("mpnet", "MPNet", vocab_size=30527)

MPNET = replace(
    LIKE_ROBERTA,
    prefix="mpnet.",
    fields={ours: theirs for ours, theirs in LIKE_ROBERTA.fields.items() if ours != "segments"},
    switches=lambda settings: (
        LIKE_ROBERTA.switches(settings) | {"positions": "learned_and_relative"}
    ),
    supported={"relative_attention_num_buckets": 32, "pad_token_id": 1},
    names={
        "embeddings.tokens": "embeddings.word_embeddings",
        "embeddings.positions": "embeddings.position_embeddings",
        "embeddings.norm": "embeddings.LayerNorm",
        **within("layers.{n}.", "encoder.layer.{n}.", LAYER),
        "layers.{n}.self_attention.attend.relative_positions": "encoder.relative_attention_bias",
    },
    aliases=lambda settings: [
        if_tied(settings, "mpnet.embeddings.word_embeddings.weight", "lm_head.decoder.weight"),
        ("lm_head.bias", "lm_head.decoder.bias"),
    ],
)
