"""Marian (OPUS-MT): BART's layers, with the paper's fixed positions and no embedding norm."""

from dataclasses import replace
from typing import Any

from ...nn import LanguageModel
from ..family import Settings, activation, first_set, if_tied
from .bart import BART, token_tables, vocabulary_head


def switches(settings: Settings) -> dict[str, Any]:
    target_size = first_set(settings, "decoder_vocab_size", "vocab_size")
    return {
        "activation": activation(settings["activation_function"]),
        "pre_norm": False,
        "decoder_vocab_size": None if settings["share_encoder_decoder_embeddings"] else target_size,
    }


def aliases(settings: Settings) -> list[tuple[str, ...]]:
    if settings["share_encoder_decoder_embeddings"]:
        return token_tables(settings)
    return [if_tied(settings, "model.decoder.embed_tokens.weight", "lm_head.weight")]


MARIAN = replace(
    BART,
    model_type="marian",
    architecture="MarianModel",
    defaults={
        **BART.defaults,
        "vocab_size": 58101,
        "decoder_start_token_id": 58100,
        "eos_token_id": 0,
        "forced_eos_token_id": 0,
        "share_encoder_decoder_embeddings": True,
    },
    switches=switches,
    supported={**BART.supported, "normalize_embedding": False, "static_position_embeddings": True},
    tokenizer_class="MarianTokenizer",
    body_is_language_model=False,
    translates_only=True,
    target_tokens=True,
    heads={LanguageModel: vocabulary_head("MarianMTModel")},
    aliases=aliases,
)
