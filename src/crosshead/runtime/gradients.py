"""The float32 kernels as operations that PyTorch can differentiate."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.autograd import Function

from ..nn import Packed
from .int8_primitives import address

if TYPE_CHECKING:
    from .._kernels import Engine


def product(engine: "Engine", left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right + bias, where either matrix may be a transposed view."""
    left, right = (x if 1 in x.stride() else x.contiguous() for x in (left, right))
    (rows, depth), columns = left.shape, right.shape[1]
    if len(right) != depth:
        raise ValueError(f"{tuple(left.shape)} cannot be multiplied by {tuple(right.shape)}")
    output = left.new_empty((rows, columns))
    sides = [(x.data_ptr(), *x.stride()) for x in (left, right)]
    engine.product(sides[0], sides[1], address(bias), rows, columns, depth, output.data_ptr())
    return output


class Affine(Function):
    """x Wᵀ + b."""

    @staticmethod
    def forward(
        context: Any, engine: "Engine", x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        context.engine = engine
        context.save_for_backward(x, weight)
        return product(engine, x, weight.T, bias)

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), engine = context.saved_tensors, context.engine
        _, for_x, for_weight, for_bias = context.needs_input_grad
        return (
            None,
            product(engine, above, weight) if for_x else None,
            product(engine, above.T, x) if for_weight else None,
            above.sum(dim=0) if for_bias else None,
        )


def new_seed() -> int:
    """From PyTorch's generator, so that `torch.manual_seed` decides the kernels' dropout too."""
    return int(torch.randint(2**63 - 1, ()))


class Drop(Function):
    @staticmethod
    def forward(context: Any, engine: "Engine", x: Tensor, rate: float) -> Tensor:
        seed = new_seed()

        def drop(x: Tensor) -> Tensor:
            x = x.contiguous()
            output = torch.empty_like(x)
            engine.drop(rate, seed, x.data_ptr(), x.numel(), output.data_ptr())
            return output

        context.drop = drop
        return drop(x)

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        return None, context.drop(above), None


class PackedAttention(Function):
    @staticmethod
    def forward(
        context: Any,
        engine: "Engine",
        layout: Packed,
        heads: int,
        scale: float,
        rate: float,
        *inputs: Tensor,  # query, key and value: (tokens, heads * head_width)
    ) -> Tensor:
        seed, (rows, width) = new_seed() if rate else 0, inputs[0].shape

        def run(inputs: tuple[Tensor, ...], output: int, gradients: tuple[int, ...]) -> None:
            query, key, value = ((x.data_ptr(), x.stride(0)) for x in inputs)
            sizes = rows, len(inputs[1]), layout.lengths, layout.key_lengths, heads, width // heads
            engine.learn_attention(
                query, key, value, *sizes, scale, layout.causal, rate, seed, output, gradients
            )

        context.run = run
        context.save_for_backward(*inputs)
        output = inputs[0].new_empty((rows, width))
        run(inputs, output.data_ptr(), (0, 0, 0, 0))
        return output

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        inputs, above = context.saved_tensors, above.contiguous()
        gradients = [x.new_empty(x.shape) for x in inputs]
        context.run(inputs, 0, tuple(x.data_ptr() for x in (above, *gradients)))
        return None, None, None, None, None, *gradients


class CrossEntropy(Function):
    """`scale` times the summed loss. It uses the logits up: their memory becomes the gradient."""

    @staticmethod
    def forward(
        context: Any,
        engine: "Engine",
        logits: Tensor,
        targets: Tensor,
        smoothing: float,
        scale: float,
    ) -> Tensor:
        logits, targets = logits.contiguous(), targets.long().contiguous()
        rows, width = logits.shape
        if targets.shape != (rows,):
            raise ValueError(f"{rows} rows of logits, but targets of {tuple(targets.shape)}")
        losses = logits.new_empty(rows)
        engine.cross_entropy(
            logits.data_ptr(), targets.data_ptr(), rows, width, smoothing, scale, losses.data_ptr()
        )
        context.save_for_backward(logits)
        return losses.sum() * scale

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,) = context.saved_tensors
        return None, gradient if above == 1 else gradient * above, None, None, None


affine: Callable[..., Tensor] = Affine.apply
drop: Callable[..., Tensor] = Drop.apply
packed_attention: Callable[..., Tensor] = PackedAttention.apply
cross_entropy: Callable[..., Tensor] = CrossEntropy.apply
