"""DistilBERT: BERT's layers without segments, under other names."""

from ...nn import Encoder, LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..family import Family, HeadLayout, Names, activation, if_tied, within

LAYER: Names = {
    "self_attention.query_key_value": ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    "self_attention.output": "attention.out_lin",
    "self_residual.norm": "sa_layer_norm",
    "feed_forward.expand": "ffn.lin1",
    "feed_forward.contract": "ffn.lin2",
    "feed_forward_residual.norm": "output_layer_norm",
}

DISTILBERT = Family(
    model_type="distilbert",
    architecture="DistilBertModel",
    prefix="distilbert.",
    build=Encoder,
    defaults={
        "vocab_size": 30522,
        "dim": 768,
        "n_layers": 6,
        "n_heads": 12,
        "hidden_dim": 3072,
        "activation": "gelu",
        "dropout": 0.1,
        "attention_dropout": 0.1,
        "max_position_embeddings": 512,
        "qa_dropout": 0.1,
        "seq_classif_dropout": 0.2,
    },
    fields={
        "vocab_size": "vocab_size",
        "width": "dim",
        "layers": "n_layers",
        "heads": "n_heads",
        "feed_forward_width": "hidden_dim",
        "dropout": "dropout",
        "attention_dropout": "attention_dropout",
        "max_positions": "max_position_embeddings",
    },
    switches=lambda settings: {
        "activation": activation(settings["activation"]),
        "pre_norm": False,
        "norm_epsilon": 1e-12,
        "positions": "learned",  # sinusoidal_pos_embds only says how the table began
        "scale_embeddings": False,
        "embedding_norm": True,
    },
    names={
        "embeddings.tokens": "embeddings.word_embeddings",
        "embeddings.positions": "embeddings.position_embeddings",
        "embeddings.norm": "embeddings.LayerNorm",
        **within("layers.{n}.", "transformer.layer.{n}.", LAYER),
    },
    tokenizer_class="DistilBertTokenizer",
    heads={
        SequenceClassifier: HeadLayout(
            "DistilBertForSequenceClassification",
            {"pooler": "pre_classifier", "output": "classifier"},
            lambda settings: {"pooler": "relu", "dropout": settings["seq_classif_dropout"]},
        ),
        TokenClassifier: HeadLayout(
            "DistilBertForTokenClassification",
            {"output": "classifier"},
            lambda settings: {"dropout": settings["dropout"]},
        ),
        SpanExtractor: HeadLayout(
            "DistilBertForQuestionAnswering",
            {"output": "qa_outputs"},
            lambda settings: {"dropout": settings["qa_dropout"]},
        ),
        LanguageModel: HeadLayout(
            "DistilBertForMaskedLM",
            {
                "transform": "vocab_transform",
                "norm": "vocab_layer_norm",
                "output": "vocab_projector",
            },
            lambda settings: {"transform": activation(settings["activation"]), "bias": True},
        ),
    },
    aliases=lambda settings: [
        if_tied(settings, "distilbert.embeddings.word_embeddings.weight", "vocab_projector.weight")
    ],
)
