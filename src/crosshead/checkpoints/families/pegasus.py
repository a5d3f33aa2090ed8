"""Pegasus: Marian's layers with each norm before its sublayer. `--scratch tiny` has this shape."""

from dataclasses import replace

from ...nn import Config, LanguageModel
from ..family import Names, activation, within
from .bart import BART, STACK, vocabulary_head


def names(config: Config) -> Names:
    stack = {**STACK, "norm": "layer_norm"}
    return {**within("encoder.", "encoder.", stack), **within("decoder.", "decoder.", stack)}


PEGASUS = replace(
    BART,
    model_type="pegasus",
    architecture="PegasusModel",
    defaults={
        **BART.defaults,
        "decoder_start_token_id": 0,
        "eos_token_id": 1,
        "forced_eos_token_id": 1,
    },
    switches=lambda settings: {"activation": activation(settings["activation_function"])},
    supported={
        "normalize_before": True,
        "add_final_layer_norm": True,
        "normalize_embedding": False,
        "static_position_embeddings": True,
        "is_encoder_decoder": True,
    },
    names=names,
    tokenizer_class="PegasusTokenizer",
    body_is_language_model=False,
    heads={LanguageModel: vocabulary_head("PegasusForConditionalGeneration")},
)
