"""ModernBERT: a pre-norm encoder with rotary positions, a gated feed-forward and local layers."""

from typing import Any

from ...nn import Encoder, LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..family import Family, HeadLayout, Names, Settings, activation, first_set, if_tied, within
from ..layer_specs import FULL, layer_kinds, layer_spec

LAYER: Names = {
    "self_residual.norm": "attn_norm",
    "self_attention.query_key_value": "attn.Wqkv",
    "self_attention.output": "attn.Wo",
    "feed_forward_residual.norm": "mlp_norm",
    "feed_forward.expand": "mlp.activated_half",
    "feed_forward.gate": "mlp.gate_half",
    "feed_forward.contract": "mlp.Wo",
}
TRANSFORM = {"transform": "head.dense", "norm": "head.norm"}
CLASSIFIER = {**TRANSFORM, "output": "classifier"}


def switches(settings: Settings) -> dict[str, Any]:
    kinds = layer_kinds(settings, lambda n: n % settings["global_attn_every_n_layers"])
    local_base = first_set(settings, "local_rope_theta", "global_rope_theta")
    layers = (
        layer_spec(
            *(settings, kind, settings["local_attention"] // 2 + 1),
            base=settings["global_rope_theta"] if kind == FULL else local_base,
            attention_bias=(settings["attention_bias"],) * 2,
            first_norm=n > 0,
        )
        for n, kind in enumerate(kinds)
    )
    return {
        "layers": tuple(layers),
        "activation": activation(settings["hidden_activation"]),
        "norm": "layer" if settings["norm_bias"] else "layer_without_bias",
        "gated": True,
        "positions": "rotary",
        "scale_embeddings": False,
        "embedding_norm": True,
        "dropout": 0.0,
    }


def transform(settings: Settings) -> dict[str, Any]:
    kind = activation(settings["classifier_activation"])
    return {"transform": kind, "transform_bias": settings["classifier_bias"]}


def classifier(settings: Settings) -> dict[str, Any]:
    return transform(settings) | {"dropout": settings["classifier_dropout"]}


def pooled_classifier(settings: Settings) -> dict[str, Any]:
    pooling = {"cls": "first", "mean": "mean"}[settings["classifier_pooling"]]
    return classifier(settings) | {"pooling": pooling}


MODERNBERT = Family(
    model_type="modernbert",
    architecture="ModernBertModel",
    prefix="model.",
    build=Encoder,
    defaults={
        "vocab_size": 50368,
        "hidden_size": 768,
        "intermediate_size": 1152,
        "num_hidden_layers": 22,
        "num_attention_heads": 12,
        "hidden_activation": "gelu",
        "max_position_embeddings": 8192,
        "norm_eps": 1e-5,
        "global_attn_every_n_layers": 3,
        "local_attention": 128,
        "global_rope_theta": 160_000.0,
        "local_rope_theta": 10_000.0,
        "classifier_pooling": "cls",
        "classifier_activation": "gelu",
        "decoder_bias": True,
        **{f"{part}_bias": False for part in ("norm", "attention", "mlp", "classifier")},
        **{f"{part}_dropout": 0.0 for part in ("embedding", "attention", "mlp", "classifier")},
    },
    fields={
        "vocab_size": "vocab_size",
        "width": "hidden_size",
        "feed_forward_width": "intermediate_size",
        "heads": "num_attention_heads",
        "max_positions": "max_position_embeddings",
        "norm_epsilon": "norm_eps",
        "bias": "mlp_bias",
        "embedding_dropout": "embedding_dropout",
        "attention_dropout": "attention_dropout",
        "activation_dropout": "mlp_dropout",
    },
    switches=switches,
    names={
        "embeddings.tokens": "embeddings.tok_embeddings",
        "embeddings.norm": "embeddings.norm",
        **within("layers.{n}.", "layers.{n}.", LAYER),
        "norm": "final_norm",
    },
    halved={"Wi": ("activated_half", "gate_half")},
    heads={
        SequenceClassifier: HeadLayout(
            "ModernBertForSequenceClassification", CLASSIFIER, pooled_classifier
        ),
        TokenClassifier: HeadLayout("ModernBertForTokenClassification", CLASSIFIER, classifier),
        SpanExtractor: HeadLayout("ModernBertForQuestionAnswering", CLASSIFIER, classifier),
        LanguageModel: HeadLayout(
            "ModernBertForMaskedLM",
            {**TRANSFORM, "output": "decoder"},
            lambda settings: transform(settings) | {"bias": settings["decoder_bias"]},
        ),
    },
    aliases=lambda settings: [
        if_tied(settings, "model.embeddings.tok_embeddings.weight", "decoder.weight")
    ],
)
