"""Fits one linear layer to fixed features, to the optimum, by L-BFGS."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

# Of logits, targets, smoothing and a scale, as `Objective.loss`.
Loss = Callable[[Tensor, Tensor, float, float], Tensor]

# Penalties on the squared weights, for features scaled to variance 1, from the strongest down.
PENALTIES = [10 ** (power / 2) for power in range(7, -5, -1)]
TOLERANCE = 3e-4  # of the cost, below which a gain is not worth another step
ITERATIONS = 30  # for each penalty, starting from the last one's weights


class LinearFit:
    def __init__(self, loss: Loss, sample: Tensor, outputs: int, bias: bool) -> None:
        """The search runs along the principal axes of `sample`, where it needs few steps."""
        self.loss, self.has_bias = loss, bias
        self._centre = sample.mean(dim=0) * bias
        centred = sample - self._centre
        variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(sample))
        scale = variances.mean().clamp(min=1e-12)
        self._variances = (variances / scale).clamp(min=0).float()
        self._axes = (axes / scale.sqrt()).float()
        self._weight, self._bias = torch.zeros(len(axes), outputs), torch.zeros(outputs)

    def path(self, features: Tensor, targets: Tensor) -> Iterator[float]:
        """Fits under each penalty in turn, and yields it."""
        rotated = (features - self._centre) @ self._axes
        for penalty in PENALTIES:
            self._fit(rotated, targets, penalty)
            yield penalty

    def refit(self, features: Tensor, targets: Tensor, penalty: float) -> None:
        self._fit((features - self._centre) @ self._axes, targets, penalty)

    def layer(self) -> tuple[Tensor, Tensor]:
        """Weight and bias, for the features as they were given."""
        weight = self._axes @ self._weight
        return weight.T.contiguous(), self._bias - self._centre @ weight

    def _fit(self, rotated: Tensor, targets: Tensor, penalty: float) -> None:
        rows, outputs = len(rotated), len(self._bias)
        # About the loss's curvature along each axis. Dividing it out preconditions the search.
        sharpness = 0.2 / outputs
        stretch = (sharpness * self._variances + penalty / rows).rsqrt()
        stretch = torch.cat([stretch, stretch.new_tensor([sharpness**-0.5])])[:, None]

        def cost(point: Tensor) -> Tensor:
            weight, bias = (point * stretch).split(len(point) - 1)
            logits = torch.addmm(bias * self.has_bias, rotated, weight)
            loss = self.loss(logits, targets, 0.0, 1 / rows)
            return loss + weight.square().sum() * (penalty / rows / 2)

        start = torch.cat([self._weight, self._bias[None]]) / stretch
        found = minimise(cost, start) * stretch
        self._weight, self._bias = found[:-1], found[-1]


@cache
def blas_threads() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def minimise(cost: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """The point of lowest cost, by SciPy's L-BFGS. PyTorch's takes two seconds to import."""
    from scipy.optimize import minimize  # only runs that fit a head wait for this import

    def with_gradient(flat: Any) -> tuple[float, Any]:
        point = torch.from_numpy(flat).float().view_as(start).requires_grad_()
        value = 1000 * cost(point)  # SciPy's tolerance is relative only for values above 1
        return value.item(), torch.autograd.grad(value, point)[0].flatten().double().numpy()

    settings = {"method": "L-BFGS-B", "options": {"maxiter": ITERATIONS, "ftol": TOLERANCE}}
    # SciPy's threads would fight PyTorch's for the cores.
    with blas_threads().limit(limits=1):
        found = minimize(with_gradient, start.flatten(), jac=True, **settings)
    return torch.from_numpy(found.x).float().view_as(start)
