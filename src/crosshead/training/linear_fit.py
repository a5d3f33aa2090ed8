"""Fits one linear layer to fixed features, to the optimum, by L-BFGS."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .objectives import Objective

# Penalties on the squared weights, for features scaled to variance 1, from the strongest down.
PENALTIES = [10 ** (power / 2) for power in range(7, -5, -1)]
ITERATIONS = 15  # for each penalty, starting from the last one's weights
FINAL_ITERATIONS = 30


class LinearFit:
    def __init__(self, objective: Objective, sample: Tensor, outputs: int, bias: bool) -> None:
        """The search runs along the principal axes of `sample`, where it needs few steps."""
        self.objective, self.has_bias = objective, bias
        self._centre = sample.mean(dim=0) * bias
        centred = sample - self._centre
        variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(sample))
        scale = variances.mean().clamp(min=1e-12)
        self._variances = (variances / scale).clamp(min=0).float()
        self._axes = (axes / scale.sqrt()).float()
        self._weight, self._bias = torch.zeros(len(axes), outputs), torch.zeros(outputs)

    def path(self, features: Tensor, targets: Tensor) -> Iterator[float]:
        """Fits under each penalty in turn, and yields it."""
        turned = (features - self._centre) @ self._axes
        for penalty in PENALTIES:
            self._fit(turned, targets, penalty, ITERATIONS)
            yield penalty

    def settle(self, features: Tensor, targets: Tensor, penalty: float) -> None:
        self._fit((features - self._centre) @ self._axes, targets, penalty, FINAL_ITERATIONS)

    def layer(self) -> tuple[Tensor, Tensor]:
        """Weight and bias, for the features as they were given."""
        weight = self._axes @ self._weight
        return weight.T.contiguous(), self._bias - self._centre @ weight

    def _fit(self, turned: Tensor, targets: Tensor, penalty: float, iterations: int) -> None:
        rows, outputs = len(turned), len(self._bias)
        # About the loss's curvature along each axis. Dividing it out makes the bowl round.
        sharpness = 0.2 / outputs
        stretch = (sharpness * self._variances[:, None] + penalty / rows).rsqrt()
        weight = (self._weight / stretch).requires_grad_()
        bias = (self._bias * sharpness**0.5).requires_grad_()
        search = torch.optim.LBFGS(
            [weight, bias], max_iter=iterations, history_size=10, line_search_fn="strong_wolfe"
        )

        def cost() -> Tensor:
            search.zero_grad()
            actual = weight * stretch
            logits = torch.addmm(bias * (self.has_bias / sharpness**0.5), turned, actual)
            total = self.objective.loss(logits, targets, 0.0, 1 / rows)
            total = total + actual.square().sum() * (penalty / rows / 2)
            total.backward()
            return total

        search.step(cost)
        self._weight, self._bias = weight.detach() * stretch, bias.detach() / sharpness**0.5
