"""Gemma 3 (text): Llama with mostly local layers, and a norm after each sublayer as well."""

from dataclasses import replace
from typing import Any

from ...nn import Encoder, LanguageModel, SequenceClassifier
from ..family import Settings, activation
from ..layer_specs import FULL, layer_kinds, layer_spec
from . import llama

LAYER = {
    **llama.LAYER,
    "self_residual.output_norm": "post_attention_layernorm",
    "feed_forward_residual.norm": "pre_feedforward_layernorm",
    "feed_forward_residual.output_norm": "post_feedforward_layernorm",
}


def switches(settings: Settings) -> dict[str, Any]:
    window = settings["sliding_window"]
    window = window // 2 + 1 if settings["use_bidirectional_attention"] else window
    layers = (
        layer_spec(
            *(settings, kind, window),
            base=settings["rope_theta" if kind == FULL else "rope_local_base_freq"],
            scaled=kind == FULL,
            query_key_norm=True,
            output_norms=True,
            scale=settings["query_pre_attn_scalar"] ** -0.5,
            attention_bias=(settings["attention_bias"],) * 2,
        )
        for kind in layer_kinds(settings, lambda n: (n + 1) % settings["sliding_window_pattern"])
    )
    own = {"activation": activation(settings["hidden_activation"]), "layers": tuple(layers)}
    return llama.SWITCHES | own


GEMMA3 = replace(
    llama.LLAMA,
    model_type="gemma3_text",
    architecture="Gemma3TextModel",
    defaults={
        **llama.LLAMA.defaults,
        "vocab_size": 262_208,
        "hidden_size": 2304,
        "intermediate_size": 9216,
        "num_hidden_layers": 26,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "hidden_activation": "gelu_pytorch_tanh",
        "max_position_embeddings": 131_072,
        "rope_theta": 1_000_000.0,
        "rope_local_base_freq": 10_000.0,
        "query_pre_attn_scalar": 256,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "use_bidirectional_attention": False,
        "tie_word_embeddings": True,
        "bos_token_id": 2,
        "eos_token_id": 1,
    },
    switches=switches,
    supported={"final_logit_softcapping": None, "attn_logit_softcapping": None},
    names=llama.names(LAYER),
    shifted=("norm.weight",),
    heads={
        LanguageModel: llama.heads("Gemma3")[LanguageModel],
        SequenceClassifier: llama.heads("Gemma3Text")[SequenceClassifier],
    },
)

# EmbeddingGemma, in which every token sees those after it too.
GEMMA3_ENCODER = replace(
    GEMMA3,
    build=Encoder,
    applies=lambda settings: bool(settings.get("use_bidirectional_attention")),
    heads={},
)
