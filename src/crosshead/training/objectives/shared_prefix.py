"""Sequences that begin alike, as under one system prompt, have that part computed once a pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy
import torch
from torch import Tensor, nn

from ...nn import Packed
from ...nn.attention import Attend
from ...nn.masks import Mask
from .objective import Unit


@dataclass(frozen=True, eq=False)
class AfterPrefix(Packed):
    """The first sequence is the prefix. Each other one sees it before its own tokens."""

    @cached_property
    def key_rows(self) -> Tensor:
        prefix, *others = torch.arange(sum(self.lengths)).split(list(self.lengths))
        return torch.cat([prefix, *(part for own in others for part in (prefix, own))])


def common_length(units: Sequence[Unit]) -> int:
    """How many tokens all units begin with, before the first whose output is scored."""
    length = min(int(one.wanted[0]) for one in units)
    for one in units:
        differing = numpy.flatnonzero(one.ids[:length] != units[0].ids[:length])
        length = int(differing[0]) if len(differing) else length
    return length


def after_prefix(units: Sequence[Unit], length: int) -> AfterPrefix:
    """The layout of a prefix of this length, and then of the rest of each unit."""
    whole = [len(one.ids) for one in units]
    return AfterPrefix(
        [length, *(one - length for one in whole)], causal=True, seen=[length, *whole]
    )


def allow_prefixes(model: nn.Module) -> None:
    """Have every attention take its keys as an `AfterPrefix` says, in place of from a cache."""
    for module in model.modules():
        if isinstance(module, Attend):
            vars(module)["cache"] = with_prefix


def with_prefix(key: Tensor, value: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    if not isinstance(mask, AfterPrefix):
        return key, value
    rows = mask.moved(mask.key_rows, key.device)
    return key.index_select(0, rows), value.index_select(0, rows)
