"""GPT-2: a pre-norm decoder with no cross-attention."""

from functools import partial

from ...nn import Decoder, LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..family import Family, HeadLayout, activation, first_set, if_tied, within

LAYER = {
    "self_residual.norm": "ln_1",
    "self_attention.query_key_value": "attn.c_attn",
    "self_attention.output": "attn.c_proj",
    "feed_forward_residual.norm": "ln_2",
    "feed_forward.expand": "mlp.c_fc",
    "feed_forward.contract": "mlp.c_proj",
}

GPT2 = Family(
    model_type="gpt2",
    architecture="GPT2Model",
    prefix="transformer.",
    build=partial(Decoder, cross_attention=False),
    defaults={
        "vocab_size": 50257,
        "n_positions": 1024,
        "n_embd": 768,
        "n_layer": 12,
        "n_head": 12,
        "n_inner": None,
        "activation_function": "gelu_new",
        "resid_pdrop": 0.1,
        "embd_pdrop": 0.1,
        "attn_pdrop": 0.1,
        "hidden_dropout": 0.1,
        "layer_norm_epsilon": 1e-5,
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "bos_token_id": 50256,
        "eos_token_id": 50256,
    },
    fields={
        "vocab_size": "vocab_size",
        "max_positions": "n_positions",
        "width": "n_embd",
        "layers": "n_layer",
        "heads": "n_head",
        "feed_forward_width": "n_inner",
        "dropout": "resid_pdrop",
        "embedding_dropout": "embd_pdrop",
        "attention_dropout": "attn_pdrop",
        "norm_epsilon": "layer_norm_epsilon",
        "scale_scores": "scale_attn_weights",
        "scale_scores_by_depth": "scale_attn_by_inverse_layer_idx",
    },
    switches=lambda settings: {
        "activation": activation(settings["activation_function"]),
        "positions": "learned",
        "scale_embeddings": False,
    },
    names={
        "embeddings.tokens": "wte",
        "embeddings.positions": "wpe",
        **within("layers.{n}.", "h.{n}.", LAYER),
        "norm": "ln_f",
    },
    transposed=(".c_attn.weight", ".c_proj.weight", ".c_fc.weight"),
    strays=r"\.attn\.(masked_)?bias$",  # the causal mask
    tokenizer_class="GPT2Tokenizer",
    body_is_language_model=True,
    heads={
        SequenceClassifier: HeadLayout(
            "GPT2ForSequenceClassification",
            {"output": "score"},
            lambda settings: {"bias": False, "dropout": 0.0},
        ),
        TokenClassifier: HeadLayout(
            "GPT2ForTokenClassification",
            {"output": "classifier"},
            lambda settings: {
                "dropout": first_set(settings, "classifier_dropout", "hidden_dropout")
            },
        ),
        SpanExtractor: HeadLayout("GPT2ForQuestionAnswering", {"output": "qa_outputs"}),
        LanguageModel: HeadLayout(
            "GPT2LMHeadModel", {"output": "lm_head"}, other_architectures=("GPT2DoubleHeadsModel",)
        ),
    },
    aliases=lambda settings: [if_tied(settings, "transformer.wte.weight", "lm_head.weight")],
)
