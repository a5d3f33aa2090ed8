"""Reads what config.json says of each layer: its kind of attention, and its rotary positions."""

from collections.abc import Callable
from typing import Any

from ..errors import CrossheadError
from ..nn import LayerSpec
from .family import MAX_LAYERS, Settings

KINDS = FULL, LOCAL = "full_attention", "sliding_attention"


def layer_kinds(settings: Settings, is_local: Callable[[int], object]) -> list[str]:
    """Each layer's kind. Unless the config lists them, `is_local` tells from the index."""
    count = settings["num_hidden_layers"]
    if count > MAX_LAYERS:
        raise ValueError(f"layers is above the limit of {MAX_LAYERS:,}")
    kinds = settings.get("layer_types") or [KINDS[bool(is_local(n))] for n in range(count)]
    if len(kinds) != count or set(kinds) - set(KINDS):
        raise ValueError(f"layer_types must give each layer one of {KINDS}")
    return kinds


def layer_spec(
    settings: Settings, kind: str, window: int | None, base: float, scaled: bool = True, **more: Any
) -> LayerSpec:
    """`base` and the key rope_scaling, if `scaled`, are the older spelling of rope_parameters."""
    rope = settings.get("rope_parameters") or {}
    rope = (rope.get(kind) or {}) if rope.keys() & set(KINDS) else rope
    if scaled and (older := settings.get("rope_scaling")):
        rope = {**rope, "rope_type": older.get("type"), **older}  # it outranks the newer spelling
    rope = {"rope_theta": base, **rope}
    return LayerSpec(
        key_value_heads=settings.get("num_key_value_heads"),
        window=window if kind == LOCAL else None,
        rotary_base=rope["rope_theta"],
        rotary_scaling=rotary_scaling({**settings, **rope}),
        **more,
    )


def rotary_scaling(rope: Settings) -> tuple[float, float, float] | None:
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if rope.get("partial_rotary_factor") not in (None, 1):
        kind = "partial_rotary_factor"
    if kind == "default":
        return None
    if kind == "linear":
        return rope["factor"], 0, 0
    if kind == "llama3":
        trained = rope.get("original_max_position_embeddings", rope["max_position_embeddings"])
        return rope["factor"], trained / rope["high_freq_factor"], trained / rope["low_freq_factor"]
    raise CrossheadError(
        f"config.json asks for rotary positions with {kind!r}, which Crosshead does not implement. "
        "Choose a checkpoint whose rope_type is default, linear or llama3."
    )
