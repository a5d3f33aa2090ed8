"""LoRA: each matrix of the body stays as it is, and learns a change of low rank beside it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ...checkpoints.adapter_saving import Factors
from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.family import Family, stacked_rows
from ...checkpoints.stored_forms import is_half
from ...errors import OptionError
from ...nn import LanguageModel
from ...nn.heads import Head
from ...nn.primitives import ACTIVATIONS, Linear
from ...runtime.frozen_linear import FrozenLinear
from ...runtime.outliers import Outliers

if TYPE_CHECKING:
    from ..._kernels import Engine

RANK = 16


class Adapted(nn.Module):
    """x Wᵀ + x Aᵀ Bᵀ. Each matrix that W stacks has its own A (`down`) and B (`up`)."""

    def __init__(self, plain: Linear, parts: list[int], rank: int) -> None:
        super().__init__()
        self.activation, plain.activation = plain.activation, None
        self.frozen: Callable[[Tensor], Tensor] = plain
        self.parts, bound = parts, plain.in_features**-0.5
        self.down = nn.Parameter(
            torch.empty(len(parts) * rank, plain.in_features).uniform_(-bound, bound)
        )
        self.up = nn.Parameter(torch.zeros(plain.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        up = torch.block_diag(*self.up.split(self.parts)) if len(self.parts) > 1 else self.up
        narrow, x = x @ self.down.T, self.frozen(x)
        x.addmm_(narrow, up.T.to(x.dtype))
        return ACTIVATIONS[self.activation](x) if self.activation else x


def add_adapters(model: Head, family: Family, rank: int, engine: "Engine | None") -> None:
    """Freeze the body, and adapt its matrices. With an engine, they run in int8."""
    body: Any = model.body
    (model if isinstance(model, LanguageModel) else body).requires_grad_(False)
    outliers = Outliers() if body.config.positions == "rotary" else None
    for path in [path for path, module in body.named_modules() if type(module) is Linear]:
        plain, names = body.get_submodule(path), family.body_names(f"{path}.weight", body.config)
        large = outliers.inputs(path, plain.weight) if outliers else []
        if is_half(names[0], family):  # PEFT would have both halves share one A
            continue
        adapted = Adapted(plain, stacked_rows(plain.out_features, len(names), body.config), rank)
        if engine:
            del adapted.frozen
            adapted.frozen = FrozenLinear(plain, engine, large)
        body.set_submodule(path, adapted)


def factors_of(model: Head) -> dict[str, Factors]:
    """What each adapted layer has learned, by its path in the body."""
    layers = model.body.named_modules()
    return {path: Factors(one.down, one.up) for path, one in layers if isinstance(one, Adapted)}


def check_adaptable(base: Checkpoint, out: Path, new_vocabulary: bool) -> None:
    """An adapter is of no use without its base, which must be whole and stay so."""
    if base.adapter:
        raise OptionError(
            "{} is an adapter already. Give its base, {}, as {model}, or leave out {lora}.",
            *(base.name, base.adapter.base),
        )
    if os.path.exists(out) and os.path.samefile(base.folder, out):
        raise OptionError("The adapter would replace its own base. Choose another {out}.")
    if new_vocabulary:
        raise OptionError("{} has no vocabulary head to adapt. Leave out {lora}.", base.name)
