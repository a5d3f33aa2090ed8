"""BERT: a post-norm encoder with learned positions and segments."""

from typing import Any

from ...nn import Encoder, LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..family import Family, HeadLayout, Names, Settings, activation, first_set, if_tied, within


def switches(settings: Settings) -> dict[str, Any]:
    return {
        "activation": activation(settings["hidden_act"]),
        "pre_norm": False,
        "positions": "learned",
        "scale_embeddings": False,
        "embedding_norm": True,
    }


def head_dropout(settings: Settings) -> dict[str, Any]:
    return {"dropout": first_set(settings, "classifier_dropout", "hidden_dropout_prob")}


LAYER: Names = {
    "self_attention.query_key_value": (
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
    ),
    "self_attention.output": "attention.output.dense",
    "self_residual.norm": "attention.output.LayerNorm",
    "feed_forward.expand": "intermediate.dense",
    "feed_forward.contract": "output.dense",
    "feed_forward_residual.norm": "output.LayerNorm",
}

BERT = Family(
    model_type="bert",
    architecture="BertModel",
    prefix="bert.",
    build=Encoder,
    defaults={
        "vocab_size": 30522,
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "layer_norm_eps": 1e-12,
    },
    fields={
        "vocab_size": "vocab_size",
        "width": "hidden_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "feed_forward_width": "intermediate_size",
        "dropout": "hidden_dropout_prob",
        "attention_dropout": "attention_probs_dropout_prob",
        "max_positions": "max_position_embeddings",
        "segments": "type_vocab_size",
        "norm_epsilon": "layer_norm_eps",
    },
    switches=switches,
    supported={"position_embedding_type": "absolute", "is_decoder": False},
    names={
        "embeddings.tokens": "embeddings.word_embeddings",
        "embeddings.positions": "embeddings.position_embeddings",
        "embeddings.segments": "embeddings.token_type_embeddings",
        "embeddings.norm": "embeddings.LayerNorm",
        **within("layers.{n}.", "encoder.layer.{n}.", LAYER),
    },
    tokenizer_class="BertTokenizer",
    heads={
        SequenceClassifier: HeadLayout(
            "BertForSequenceClassification",
            {"pooler": "bert.pooler.dense", "output": "classifier"},
            lambda settings: {"pooler": "tanh", **head_dropout(settings)},
        ),
        TokenClassifier: HeadLayout(
            "BertForTokenClassification", {"output": "classifier"}, head_dropout
        ),
        SpanExtractor: HeadLayout("BertForQuestionAnswering", {"output": "qa_outputs"}),
        LanguageModel: HeadLayout(
            "BertForMaskedLM",
            {
                "transform": "cls.predictions.transform.dense",
                "norm": "cls.predictions.transform.LayerNorm",
                "output": "cls.predictions.decoder",
            },
            lambda settings: {"transform": activation(settings["hidden_act"]), "bias": True},
            other_architectures=("BertForPreTraining",),
        ),
    },
    aliases=lambda settings: [
        if_tied(
            settings, "bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"
        ),
        ("cls.predictions.bias", "cls.predictions.decoder.bias"),
    ],
)
