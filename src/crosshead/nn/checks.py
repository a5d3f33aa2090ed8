"""Refuses configs and shapes that cannot be meant. None of the arithmetic is here."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Literal, get_args, get_origin

from torch import Tensor

from .packed import Packed

SIZES = ("size", "width", "heads", "layers", "max_positions", "reach", "buckets", "window")


def check_fields(config: Any) -> None:
    """Check each field of a Config or a LayerSpec by its name and type."""
    for field in fields(config):
        name, value = field.name, getattr(config, field.name)
        specs = name == "layers" and isinstance(value, tuple) and all(map(is_dataclass, value))
        if get_origin(field.type) is Literal:
            check_choice(name, value, field.type)
        elif value is None or (specs and value):
            continue
        elif name.endswith(SIZES) and not (isinstance(value, int) and value > 0):
            raise ValueError(f"{name} must be a positive whole number, not {value!r}")
        elif name.endswith(("dropout", "epsilon")) and not (is_number(value) and 0 <= value <= 1):
            raise ValueError(f"{name} must be between 0 and 1, not {value!r}")
        elif name in ("rotary_base", "scale") and not (is_number(value) and value > 0):
            raise ValueError(f"{name} must be above 0, not {value!r}")


def is_number(value: object) -> bool:
    return isinstance(value, int | float)


def check_choice(name: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        raise ValueError(f"{name} is one of {get_args(choices)}, not {value!r}")


def check_layout(ids: Tensor, mask: Tensor | Packed | None) -> None:
    """Refuse shapes that would broadcast into something that the caller did not mean."""
    if isinstance(mask, Packed):
        if ids.shape != (sum(mask.lengths),):
            raise ValueError(f"packed ids must be ({sum(mask.lengths)},), not {tuple(ids.shape)}")
        return
    if ids.dim() != 2:
        raise ValueError(f"ids must be (batch, tokens), not {tuple(ids.shape)}")
    check_mask(mask, len(ids), ids.shape[1], ids.shape[1])


def check_mask(mask: Tensor | None, batch: int, queries: int, keys: int) -> None:
    if mask is None:
        return
    middle = mask.shape[1:-1] in ((), (1,), (queries,))
    if mask.dim() < 2 or len(mask) not in (1, batch) or not middle or mask.shape[-1] != keys:
        raise ValueError(
            f"a mask for ids of {(batch, queries)} must be (batch, keys) or (batch or 1, "
            f"queries or 1, keys), with {keys} keys, not {tuple(mask.shape)}"
        )
    if mask.is_floating_point() and (mask < 0).any():
        raise ValueError(
            "a mask holds 1 for may attend and 0 for may not; it is not added to scores"
        )


def label_names(labels: int | Sequence[str]) -> tuple[str, ...]:
    """The names of a head's labels, from their names or their count."""
    names = [f"LABEL_{n}" for n in range(labels)] if isinstance(labels, int) else labels
    if isinstance(labels, str) or len(names) == 0:
        raise ValueError(f"labels is a count or a list of names, not {labels!r}")
    return tuple(str(name) for name in names)
