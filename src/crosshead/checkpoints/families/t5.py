"""T5 and FLAN-T5: a pre-norm encoder-decoder with RMS norms, relative positions and no biases."""

from dataclasses import replace
from typing import Any

from ...nn import Config, Encoder, EncoderDecoder, LanguageModel
from ..family import Family, HeadLayout, Names, Settings, activation, if_tied, within


def switches(settings: Settings) -> dict[str, Any]:
    kind = settings["feed_forward_proj"]
    name = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    return {
        "activation": activation(settings.get("dense_act_fn", name)),
        "gated": settings.get("is_gated_act", kind.startswith("gated-")),
        "norm": "rms",
        "bias": False,
        "scale_scores": False,
        "scale_embeddings": False,
        # transformers 4 scales exactly the tied models; 5 calls all tied and says this apart.
        "scale_output": settings.get("scale_decoder_outputs", settings["tie_word_embeddings"]),
        "positions": "relative",
        "start_token": settings["decoder_start_token_id"] or 0,
        "attention_dropout": settings["dropout_rate"],
        "activation_dropout": settings["dropout_rate"],
    }


def stack(name: str, feed_forward: str, expand: str, cross_attention: Names) -> Names:
    layer = {
        "self_residual.norm": "0.layer_norm",
        "self_attention.query_key_value": tuple(f"0.SelfAttention.{part}" for part in "qkv"),
        "self_attention.output": "0.SelfAttention.o",
        **cross_attention,
        "feed_forward_residual.norm": f"{feed_forward}.layer_norm",
        "feed_forward.expand": f"{feed_forward}.DenseReluDense.{expand}",
        "feed_forward.gate": f"{feed_forward}.DenseReluDense.wi_1",
        "feed_forward.contract": f"{feed_forward}.DenseReluDense.wo",
        "self_attention.attend.relative_positions": "0.SelfAttention.relative_attention_bias",
    }
    names = {
        "embeddings.tokens": "embed_tokens",
        **within("layers.{n}.", "block.{n}.layer.", layer),
        "norm": "final_layer_norm",
    }
    return within(f"{name}.", f"{name}.", names)


CROSS_ATTENTION: Names = {
    "cross_residual.norm": "1.layer_norm",
    "cross_attention.query": "1.EncDecAttention.q",
    "cross_attention.key_value": ("1.EncDecAttention.k", "1.EncDecAttention.v"),
    "cross_attention.output": "1.EncDecAttention.o",
}


def names(config: Config) -> Names:
    """With a gate, the activated projection is called wi_0."""
    expand = "wi_0" if config.gated else "wi"
    return {**stack("encoder", "1", expand, {}), **stack("decoder", "2", expand, CROSS_ATTENTION)}


T5 = Family(
    model_type="t5",
    architecture="T5Model",
    prefix="",
    build=EncoderDecoder,
    defaults={
        "vocab_size": 32128,
        "d_model": 512,
        "d_kv": 64,
        "d_ff": 2048,
        "num_layers": 6,
        "num_decoder_layers": None,
        "num_heads": 8,
        "relative_attention_num_buckets": 32,
        "relative_attention_max_distance": 128,
        "dropout_rate": 0.1,
        "layer_norm_epsilon": 1e-6,
        "feed_forward_proj": "relu",
        "tie_word_embeddings": True,
        "decoder_start_token_id": 0,
        "eos_token_id": 1,
    },
    fields={
        "vocab_size": "vocab_size",
        "width": "d_model",
        "head_width": "d_kv",
        "feed_forward_width": "d_ff",
        "layers": "num_layers",
        "decoder_layers": "num_decoder_layers",
        "heads": "num_heads",
        "relative_buckets": "relative_attention_num_buckets",
        "relative_reach": "relative_attention_max_distance",
        "dropout": "dropout_rate",
        "norm_epsilon": "layer_norm_epsilon",
    },
    switches=switches,
    names=names,
    strays=r"EncDecAttention\.relative_attention_bias",
    tokenizer_class="T5Tokenizer",
    always_claims_tying=True,
    # Without this key, tie_word_embeddings would also decide the scale.
    saved_with_head=lambda config: {"scale_decoder_outputs": config.scale_output},
    task_prefixes=True,
    learning_rate=3e-4,
    heads={
        LanguageModel: HeadLayout(
            "T5ForConditionalGeneration",
            {"output": "lm_head"},
            other_architectures=("T5WithLMHeadModel",),
        )
    },
    aliases=lambda settings: [
        (
            "shared.weight",
            "encoder.embed_tokens.weight",
            "decoder.embed_tokens.weight",
            *if_tied(settings, "lm_head.weight"),
        )
    ],
)

# The encoder alone, as in sentence-T5 and GTR.
T5_ENCODER = replace(
    T5,
    architecture="T5EncoderModel",
    build=Encoder,
    applies=lambda settings: settings.get("architectures") == ["T5EncoderModel"],
    names=lambda config: {
        ours.removeprefix("encoder."): theirs for ours, theirs in names(config).items()
    },
    heads={},
)
