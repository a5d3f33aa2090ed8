"""Tensors that a family stores in another form than ours, converted on the way in and out."""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor

from .family import Family
from .weights import Stored


def as_ours(stored: Mapping[str, Stored], family: Family) -> dict[str, Stored]:
    """The file's tensors, with halved matrices under two names and shifted norms shifted back."""
    ours: dict[str, Stored] = {}
    for name, (shape, read) in stored.items():
        if halves := half_names(name, family):
            for index, half in enumerate(halves):
                ours[half] = Stored(
                    (shape[0] // 2, *shape[1:]), partial(half_of, stored[name], index)
                )
        elif name.endswith(family.shifted):
            ours[name] = Stored(shape, partial(shifted, stored[name]))
        else:
            ours[name] = Stored(shape, read)
    return ours


def as_theirs(tensors: Mapping[str, Tensor], family: Family) -> dict[str, Tensor]:
    """The reverse of `as_ours`."""
    theirs = {name: x - 1 if name.endswith(family.shifted) else x for name, x in tensors.items()}
    for whole, (first, _) in family.halved.items():
        for name in [name.replace(first, whole) for name in tensors if f".{first}." in name]:
            theirs[name] = torch.cat([theirs.pop(half) for half in half_names(name, family)])
    return theirs


def half_names(name: str, family: Family) -> list[str]:
    found = (whole for whole in family.halved if f".{whole}." in name)
    return [name.replace(whole, half) for whole in found for half in family.halved[whole]]


def is_half(name: str, family: Family) -> bool:
    """Whether a tensor of ours is stored as half of a larger one."""
    return any(f".{half}." in name for halves in family.halved.values() for half in halves)


def half_of(stored: Stored, index: int) -> Tensor:
    return stored.read().chunk(2)[index].clone()


def shifted(stored: Stored) -> Tensor:
    return stored.read().float() + 1
