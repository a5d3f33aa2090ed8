"""M2M100 and NLLB: Pegasus's layers, with a token that names each text's language."""

from dataclasses import replace

from ...nn import LanguageModel
from ..family import HeadLayout, activation
from .pegasus import PEGASUS

M2M100 = replace(
    PEGASUS,
    model_type="m2m_100",
    architecture="M2M100Model",
    defaults={
        **PEGASUS.defaults,
        "vocab_size": 128_112,
        "activation_function": "relu",
        "attention_dropout": 0.1,
        "scale_embedding": True,
        "pad_token_id": 1,
        "decoder_start_token_id": 2,
        "eos_token_id": 2,
        "forced_eos_token_id": None,
    },
    switches=lambda settings: {
        "activation": activation(settings["activation_function"]),
        "positions": "sinusoidal_inclusive",
        "position_offset": settings["pad_token_id"] + 1,
        "unnumbered_token": settings["pad_token_id"],
    },
    supported={"is_encoder_decoder": True},
    frozen_bias=None,
    tokenizer_class="M2M100Tokenizer",
    body_is_language_model=True,
    translates_only=True,
    language_tokens=True,
    heads={LanguageModel: HeadLayout("M2M100ForConditionalGeneration", {"output": "lm_head"})},
)
