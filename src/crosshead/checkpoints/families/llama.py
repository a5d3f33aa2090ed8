"""Llama, SmolLM2 and Mistral: pre-norm decoders with rotary positions and grouped keys."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...nn import Decoder, LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ...nn.heads import Head
from ..family import Family, HeadLayout, Names, Settings, activation, first_set, if_tied, within
from ..layer_specs import layer_kinds, layer_spec

LAYER: Names = {
    "self_residual.norm": "input_layernorm",
    "self_attention.query_key_value": tuple(f"self_attn.{part}_proj" for part in "qkv"),
    "self_attention.query_norm": "self_attn.q_norm",
    "self_attention.key_norm": "self_attn.k_norm",
    "self_attention.output": "self_attn.o_proj",
    "feed_forward_residual.norm": "post_attention_layernorm",
    "feed_forward.expand": "mlp.gate_proj",  # the one that is activated
    "feed_forward.gate": "mlp.up_proj",
    "feed_forward.contract": "mlp.down_proj",
}
SWITCHES = {"norm": "rms", "gated": True, "positions": "rotary", "dropout": 0.0, "bias": False}


def names(layer: Names) -> Names:
    layers = within("layers.{n}.", "layers.{n}.", layer)
    return {"embeddings.tokens": "embed_tokens", **layers, "norm": "norm"}


def switches(settings: Settings, kinds: list[str], window: int | None, **spec: Any) -> Any:
    """The Config of a decoder like Llama, whose layers of each kind have this spec."""
    layers = (layer_spec(settings, kind, window, settings["rope_theta"], **spec) for kind in kinds)
    own = {"activation": activation(settings["hidden_act"]), "scale_embeddings": False}
    return SWITCHES | own | {"layers": tuple(layers)}


def heads(name: str, span_prefix: str | None = "transformer.") -> dict[type[Head], HeadLayout]:
    """The heads that transformers gives all such decoders."""
    return {
        LanguageModel: HeadLayout(f"{name}ForCausalLM", {"output": "lm_head"}),
        SequenceClassifier: HeadLayout(
            f"{name}ForSequenceClassification",
            {"output": "score"},
            lambda settings: {"bias": False, "dropout": 0.0},
        ),
        TokenClassifier: HeadLayout(
            f"{name}ForTokenClassification",
            {"output": "score"},
            lambda settings: {
                "dropout": first_set(settings, "classifier_dropout", "hidden_dropout")
            },
        ),
        SpanExtractor: HeadLayout(
            f"{name}ForQuestionAnswering", {"output": "qa_outputs"}, prefix=span_prefix
        ),
    }


def llama_switches(settings: Settings) -> dict[str, Any]:
    kinds, bias = layer_kinds(settings, lambda n: False), settings["attention_bias"]
    own = switches(settings, kinds, None, attention_bias=(bias, bias))
    return own | {"bias": settings["mlp_bias"]}


LLAMA = Family(
    model_type="llama",
    architecture="LlamaModel",
    prefix="model.",
    build=partial(Decoder, cross_attention=False),
    defaults={
        "vocab_size": 32000,
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "head_dim": None,
        "hidden_act": "silu",
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10_000.0,
        "attention_bias": False,
        "mlp_bias": False,
        "attention_dropout": 0.0,
        "hidden_dropout": 0.1,
        "tie_word_embeddings": False,
        "bos_token_id": 1,
        "eos_token_id": 2,
    },
    fields={
        "vocab_size": "vocab_size",
        "width": "hidden_size",
        "feed_forward_width": "intermediate_size",
        "heads": "num_attention_heads",
        "head_width": "head_dim",
        "max_positions": "max_position_embeddings",
        "norm_epsilon": "rms_norm_eps",
        "attention_dropout": "attention_dropout",
    },
    switches=llama_switches,
    supported={"token_classification_bias": True},
    names=names(LAYER),
    strays=r"rotary_emb\.inv_freq",
    chats=True,
    heads=heads("Llama"),
    aliases=lambda settings: [if_tied(settings, "model.embed_tokens.weight", "lm_head.weight")],
)

MISTRAL = replace(
    LLAMA,
    model_type="mistral",
    architecture="MistralModel",
    defaults={
        **LLAMA.defaults,
        "intermediate_size": 14336,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131_072,
        "sliding_window": 4096,
    },
    switches=lambda settings: switches(
        settings, layer_kinds(settings, lambda n: True), settings["sliding_window"]
    ),
    heads=heads("Mistral", span_prefix=None),
)
