"""Computes a batch's gradient, applies the optimiser's update, and runs validation."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ...errors import OptionError
from ...nn import DotProductAttention, Embeddings, FeedForward, Residual
from ...nn.heads import Head
from ..objectives import Objective
from ..objectives.objective import Unit
from ..run.processes import Processes
from .recipe import Recipe
from .recomputing import limit_activations

# The most tokens that go through the model at once. A larger batch adds up several passes.
CPU_TOKENS = 2560
ACCELERATOR_TOKENS = 8192
COMPARED_TOKENS = 8192  # of validation units that are set against each other
ACTIVATION_BYTES = 1.5e9


class Validation(NamedTuple):
    loss: float  # for each target, without smoothing
    score: float | None  # from 0 to 100, by the objective's measure

    @property
    def rank(self) -> tuple[float, float]:
        return self.score or 0.0, -self.loss


class Loss(nn.Module):
    """All that a pass computes, as one module for DistributedDataParallel to wrap."""

    def __init__(self, model: Head, objective: Objective) -> None:
        super().__init__()
        self.model, self.objective = model, objective

    def forward(self, units: Sequence[Unit], smoothing: float, scale: float) -> Tensor:
        logits = self.objective.outputs(self.model, units)
        return self.objective.loss(logits, self.objective.targets(units), smoothing, scale)


class Trainer:
    def __init__(
        self, model: Head, objective: Objective, processes: Processes, bfloat16: bool = False
    ) -> None:
        self.model, self.objective, self.processes = model, objective, processes
        objective.ready(model)
        trainable = (pair for pair in model.named_parameters() if pair[1].requires_grad)
        self.weights: dict[str, Tensor] = dict(trainable)
        device = processes.device
        self.pass_tokens = CPU_TOKENS if device.type == "cpu" else ACCELERATOR_TOKENS
        if objective.settings["lora"] or objective.compares_units:
            room = ACTIVATION_BYTES * self.pass_tokens / CPU_TOKENS
            self.pass_tokens = min(self.pass_tokens, limit_activations(model, room))
        # The weights and the optimiser stay in float32.
        self._precision = partial(torch.autocast, device.type, torch.bfloat16, enabled=bfloat16)
        self._loss: Any = Loss(model, objective)
        if processes.count > 1:
            self._loss = DistributedDataParallel(self._loss, broadcast_buffers=False)

    def set_recipe(self, recipe: Recipe) -> None:
        """Use this recipe, with a new optimiser."""
        self.recipe = recipe
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.weights.items():
            rate = 1.0 if name.startswith("body.") else recipe.head_rate
            decay = recipe.weight_decay if weight.dim() > 1 else 0.0  # not biases or norms
            groups.setdefault((rate, decay), []).append(weight)
        parameters = [
            {"params": weights, "rate": rate, "weight_decay": decay}
            for (rate, decay), weights in groups.items()
        ]
        self.optimiser = torch.optim.AdamW(
            parameters, betas=(0.9, recipe.second_moment), fused=True
        )
        if recipe.dropout is not None:
            set_dropout(self.model, recipe.dropout)

    def gradient(self, batch: Sequence[Unit], smoothing: float = 0.0) -> float:
        """Backpropagate the batch's mean loss. Returns this process's share of that loss."""
        while True:
            try:
                return self._gradient(batch, smoothing)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                # Other processes may already be waiting for this one's part.
                is_whole = self.processes.count > 1 or self.objective.compares_units
                if is_whole or self.pass_tokens <= max(one.size for one in batch):
                    raise OptionError(
                        "{} is out of memory. Start afresh with lower {batch_tokens} or "
                        "{max_tokens}, or with a smaller {model}.",
                        self.processes.device,
                    ) from error
            self.pass_tokens //= 2
            self.model.zero_grad()

    def _gradient(self, batch: Sequence[Unit], smoothing: float) -> float:
        count = self.processes.count
        own = batch[self.processes.rank :: count]
        # The processes' gradients are averaged. One with no share must still take part.
        scale = count / sum(len(one.targets) for one in batch) if own else 0.0
        budget = math.inf if self.objective.compares_units else self.pass_tokens
        passes, total = list(self._passes(own or batch[:1], budget)), 0.0
        self.model.train()
        for units in passes:
            with self._loss.no_sync() if count > 1 and units is not passes[-1] else nullcontext():
                with self._precision():
                    loss = self._loss(units, smoothing, scale)
                loss.backward()
            total += loss.item()
        return total / count

    def update(self, learning_rate: float) -> bool:
        """Step the optimiser. Returns False, changing nothing, if the gradient is not finite."""
        weights = list(self.weights.values())
        size = torch.nn.utils.get_total_norm([one.grad for one in weights if one.grad is not None])
        if finite := bool(size.isfinite()):
            if 0 < self.recipe.clip < size:
                torch.nn.utils.clip_grads_with_norm_(weights, self.recipe.clip, size)
            for group in self.optimiser.param_groups:
                group["lr"] = learning_rate * group["rate"]
            self.optimiser.step()
        self.optimiser.zero_grad()
        return finite

    def validate(self, units: Sequence[Unit], deadline: float = math.inf) -> tuple[Validation, int]:
        """Validate until the deadline. Returns the result, and how many units it covers."""
        sums, objective, processes = [0.0] * 4, self.objective, self.processes
        self.model.eval()
        read, budget = 0, COMPARED_TOKENS if objective.compares_units else self.pass_tokens // 4
        for shared in self._passes(units, budget * processes.count):
            if own := shared[processes.rank :: processes.count]:
                with torch.no_grad(), self._precision():
                    logits, targets = objective.outputs(self.model, own), objective.targets(own)
                    hits = objective.count_correct(logits, targets) if objective.measure else (0, 0)
                    found = objective.loss(logits, targets, 0.0, 1.0).item(), len(targets), *hits
                sums = [total + part for total, part in zip(sums, found, strict=True)]
            read += len(shared)
            if deadline < math.inf and processes.total([time.monotonic() > deadline])[0]:
                break
        loss, count, right, possible = processes.total(sums)
        score = 100 * right / max(possible, 1) if objective.measure else None
        return Validation(loss / count, score), read

    def _passes(self, units: Sequence[Unit], budget: float) -> Iterator[list[Unit]]:
        together: list[Unit] = []
        tokens = 0
        for one in units:
            tokens += self.objective.added_tokens(together[0], one) if together else one.size
            if together and tokens > budget:
                yield together
                together, tokens = [], one.size
            together.append(one)
        yield together


def is_out_of_memory(error: RuntimeError) -> bool:
    """Apple's GPU says so in a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


def set_dropout(model: Head, rate: float) -> None:
    """Set the dropout of embeddings and sublayers, and any other dropout that is not zero."""
    for module in model.modules():
        if isinstance(module, Embeddings | Residual):
            module.dropout.p = rate
        elif isinstance(module, DotProductAttention) and module.dropout:
            module.dropout = rate
        elif isinstance(module, FeedForward | Head):
            dropout = getattr(module, "dropout", None)
            if dropout is not None and dropout.p:
                dropout.p = rate
