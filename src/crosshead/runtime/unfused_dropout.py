"""Apple's GPU refuses dropout in fused attention where nothing learns, as in a frozen body."""

from typing import Any

import torch
from torch import Tensor, nn

from ..nn.attention import Attend


class UnfusedDropoutAttend(Attend):
    """Forms the weights whenever some are to be dropped."""

    def _block(self, fused: bool, *arguments: Any, **named: Any) -> Tensor:
        fused = fused and not (self.dot_product.training and self.dot_product.dropout)
        return super()._block(fused, *arguments, **named)


def unfuse_dropout(model: nn.Module, device: torch.device) -> None:
    """Have a model train so, unless the device is known to do both at once."""
    if device.type in ("cpu", "cuda"):
        return
    for module in model.modules():
        if type(module) is Attend:
            module.__class__ = UnfusedDropoutAttend
