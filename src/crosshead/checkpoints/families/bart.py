"""BART: a post-norm encoder-decoder with learned positions."""

from ...nn import EncoderDecoder, LanguageModel, SequenceClassifier, SpanExtractor
from ..family import Family, HeadLayout, Names, Settings, activation, if_tied, within

LAYER: Names = {
    "self_attention.query_key_value": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "self_attention.output": "self_attn.out_proj",
    "self_residual.norm": "self_attn_layer_norm",
    "cross_attention.query": "encoder_attn.q_proj",
    "cross_attention.key_value": ("encoder_attn.k_proj", "encoder_attn.v_proj"),
    "cross_attention.output": "encoder_attn.out_proj",
    "cross_residual.norm": "encoder_attn_layer_norm",
    "feed_forward.expand": "fc1",
    "feed_forward.contract": "fc2",
    "feed_forward_residual.norm": "final_layer_norm",
}

STACK = {
    "embeddings.tokens": "embed_tokens",
    "embeddings.positions": "embed_positions",
    "embeddings.norm": "layernorm_embedding",
    **within("layers.{n}.", "layers.{n}.", LAYER),
}


def token_tables(settings: Settings) -> list[tuple[str, ...]]:
    stacks = ("model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight")
    return [("model.shared.weight", *stacks, *if_tied(settings, "lm_head.weight"))]


def vocabulary_head(architecture: str) -> HeadLayout:
    names = {"output": "lm_head", "output.bias": "final_logits_bias"}
    return HeadLayout(architecture, names, lambda settings: {"bias": True})


BART = Family(
    model_type="bart",
    architecture="BartModel",
    prefix="model.",
    build=EncoderDecoder,
    defaults={
        "vocab_size": 50265,
        "max_position_embeddings": 1024,
        "d_model": 1024,
        "encoder_layers": 12,
        "encoder_ffn_dim": 4096,
        "encoder_attention_heads": 16,
        "decoder_layers": 12,
        "decoder_ffn_dim": 4096,
        "decoder_attention_heads": 16,
        "activation_function": "gelu",
        "dropout": 0.1,
        "attention_dropout": 0.0,
        "activation_dropout": 0.0,
        "classifier_dropout": 0.0,
        "scale_embedding": False,
        "decoder_start_token_id": 2,
        "eos_token_id": 2,
        "forced_eos_token_id": 2,
    },
    fields={
        "vocab_size": "vocab_size",
        "max_positions": "max_position_embeddings",
        "width": "d_model",
        "layers": "encoder_layers",
        "feed_forward_width": "encoder_ffn_dim",
        "heads": "encoder_attention_heads",
        "decoder_layers": "decoder_layers",
        "decoder_feed_forward_width": "decoder_ffn_dim",
        "decoder_heads": "decoder_attention_heads",
        "dropout": "dropout",
        "attention_dropout": "attention_dropout",
        "activation_dropout": "activation_dropout",
        "scale_embeddings": "scale_embedding",
        "start_token": "decoder_start_token_id",
    },
    switches=lambda settings: {
        "activation": activation(settings["activation_function"]),
        "pre_norm": False,
        "positions": "learned",
        "position_offset": 2,
        "embedding_norm": True,
    },
    supported={
        "normalize_before": False,
        "add_final_layer_norm": False,
        "normalize_embedding": True,
        "static_position_embeddings": False,
        "is_encoder_decoder": True,
    },
    names={**within("encoder.", "encoder.", STACK), **within("decoder.", "decoder.", STACK)},
    frozen_bias="final_logits_bias",
    strays=r"\.version$",
    tokenizer_class="BartTokenizer",
    body_is_language_model=True,
    heads={
        LanguageModel: vocabulary_head("BartForConditionalGeneration"),
        SequenceClassifier: HeadLayout(
            "BartForSequenceClassification",
            {"pooler": "classification_head.dense", "output": "classification_head.out_proj"},
            lambda settings: {"pooler": "tanh", "dropout": settings["classifier_dropout"]},
        ),
        SpanExtractor: HeadLayout("BartForQuestionAnswering", {"output": "qa_outputs"}),
    },
    aliases=token_tables,
)
