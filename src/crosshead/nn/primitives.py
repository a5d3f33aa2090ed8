"""The three plain pieces of arithmetic that, with attention, make up every layer."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from .config import Activation, Config

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "tanh": torch.tanh,
}


class Embedding(nn.Embedding):
    """A learned vector for each id."""

    def reset_parameters(self) -> None:
        # Rows of length about 1, so that the table can also serve as the output projection.
        if not self.weight.is_meta:  # drawing numbers there costs seconds of imports
            nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)


class Linear(nn.Linear):
    """x Wᵀ + b, then an optional activation."""

    def __init__(
        self, inputs: int, outputs: int, bias: bool = True, activation: Activation | None = None
    ) -> None:
        super().__init__(inputs, outputs, bias)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        x = functional.linear(x, self.weight, self.bias)
        return ACTIVATIONS[self.activation](x) if self.activation else x

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation}"


class Projection(Linear):
    """The linear map onto the vocabulary, where only the few highest outputs decide anything."""


class Norm(nn.Module):
    """The paper's "add and norm". An RMS norm rescales, but neither centres nor shifts."""

    def __init__(self, config: Config, width: int | None = None) -> None:
        super().__init__()
        self.epsilon, self.centred = config.norm_epsilon, config.norm != "rms"
        self.weight = nn.Parameter(torch.ones(width or config.width))
        self.bias = nn.Parameter(torch.zeros_like(self.weight)) if config.norm == "layer" else None

    def forward(self, x: Tensor, update: Tensor | None = None) -> Tensor:
        if update is not None:
            x = x + update
        if self.centred:
            return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)
        return functional.rms_norm(x, self.weight.shape, self.weight, self.epsilon)
