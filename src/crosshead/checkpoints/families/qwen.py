"""Qwen2 is Llama with biases on queries, keys and values. Qwen3 norms its queries and keys."""

from dataclasses import replace
from functools import partial
from typing import Any

from ..family import Settings
from ..layer_specs import layer_kinds
from . import llama


def switches(settings: Settings, **spec: Any) -> dict[str, Any]:
    window = settings["sliding_window"] if settings["use_sliding_window"] else None
    kinds = layer_kinds(settings, lambda n: window and n >= settings["max_window_layers"])
    return llama.switches(settings, kinds, window, **spec)


QWEN2 = replace(
    llama.LLAMA,
    model_type="qwen2",
    architecture="Qwen2Model",
    defaults={
        **llama.LLAMA.defaults,
        "vocab_size": 151_936,
        "intermediate_size": 22016,
        "num_key_value_heads": 32,
        "max_position_embeddings": 32768,
        "use_sliding_window": False,
        "sliding_window": 4096,
        "max_window_layers": 28,
        "bos_token_id": None,
        "eos_token_id": None,
    },
    switches=partial(switches, attention_bias=(True, False)),
    heads=llama.heads("Qwen2"),
)

QWEN3 = replace(
    QWEN2,
    model_type="qwen3",
    architecture="Qwen3Model",
    defaults={**QWEN2.defaults, "head_dim": 128},
    switches=lambda settings: switches(
        settings, query_key_norm=True, attention_bias=(settings["attention_bias"],) * 2
    ),
    heads=llama.heads("Qwen3"),
)
