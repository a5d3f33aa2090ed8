"""Contrastive tuning: the body's last layers learn to put the texts of a class close together."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...nn import Encoder, Packed
from ...nn.pooling import pool
from ...runtime.batching import batches, token_budget
from ...runtime.training_kernels import use_training_kernels
from ...runtime.unfused_dropout import unfuse_dropout
from ..objectives.classify import Classifying
from ..objectives.objective import Unit
from ..optimisation.state import Weights, copied, copy_weights

LAYERS = 3  # at most half of the body's; tuning all of them is no better
BATCH = 32
PASSES, FEWEST_STEPS = 4, 20
MOST_TOKENS = 32_000  # that one tuning learns from
RATE = 2e-4 * 384  # over the width
TEMPERATURE = 0.1
# Weights that go only part of the way keep more of what the body knew, and score higher.
TUNED_SHARE = 0.6


class Tuner:
    """Tunes a body's last layers. What the others make of each text is computed once."""

    def __init__(
        self,
        objective: Classifying,
        body: Encoder,
        fast: Encoder,
        windows: Sequence[Sequence[Unit]],
    ) -> None:
        """`fast` is the same body as it runs in prediction."""
        self.objective, self.body, self.windows = objective, body, windows
        self._first = len(body.layers) - min(LAYERS, max(len(body.layers) // 2, 1))
        self._fast, self._norm = fast, copy.deepcopy(body.norm).to(objective.device)
        self._layers = copy.deepcopy(body.layers[self._first :]).to(objective.device)
        unfuse_dropout(self._layers, objective.device)
        if objective.engine:
            use_training_kernels(self._layers, objective.engine)
        # A table of relative positions belongs to the layers that are not tuned, too.
        self._weights: Weights = {
            name: weight
            for name, weight in self._layers.named_parameters()
            if "relative" not in name
        }
        self._start = copied(self._weights)
        self._inputs: dict[int, list[Tensor]] = {}  # by row, for each of its windows
        self.steps = 0

    def tune(self, rows: Tensor, classes: Tensor, features: Tensor, repeats: Tensor) -> Weights:
        """Learn from these rows, each `repeats` times in a pass. `features` are theirs, untuned."""
        self.use(self._start)
        self._read(rows.tolist())
        one_pass = torch.arange(len(rows)).repeat_interleave(repeats)
        tokens = sum(self._size(row) for row in rows[one_pass].tolist()) / len(one_pass)
        size = min(BATCH, len(one_pass))
        steps = max(math.ceil(PASSES * len(one_pass) / size), FEWEST_STEPS)
        steps = max(min(steps, int(MOST_TOKENS / tokens / size)), 1)
        optimiser = torch.optim.AdamW(self._weights.values(), weight_decay=0, fused=True)
        # Each text is compared with all others, by the vectors that they last had.
        device = self.objective.device
        bank, classes = functional.normalize(features).to(device), classes.to(device)
        self._layers.train()
        for step, batch in zip(range(steps), shuffled_batches(one_pass, size), strict=False):
            vectors = functional.normalize(self._pooled(rows[batch].tolist()))
            batch = batch.to(device)
            bank = bank.detach().index_copy(0, batch, vectors)
            contrastive_loss(vectors @ bank.T, batch, classes).backward()
            nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
            share = min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps), 1)
            optimiser.param_groups[0]["lr"] = share * RATE / self.body.config.width
            optimiser.step()
            optimiser.zero_grad()
        self.steps += steps
        tuned = copied(self._weights)
        return {name: start.lerp(tuned[name], TUNED_SHARE) for name, start in self._start.items()}

    def use(self, weights: Weights) -> None:
        copy_weights(weights, self._weights)

    def features(self, rows: Tensor, keep: bool = True) -> Tensor:
        """These rows' features under the weights in use. `keep` says that they may come again."""
        listed = rows.tolist()
        self._layers.eval()
        found = torch.zeros(len(rows), self.body.config.width)
        for batch in batches(list(map(self._size, listed)), token_budget(self.objective.device)):
            chosen = [listed[at] for at in batch]
            self._read(chosen)
            with torch.no_grad():
                found[batch] = self._pooled(chosen).cpu()
            for row in () if keep else chosen:
                del self._inputs[row]
        return found

    def finish(self) -> None:
        """Put the weights in use into the body."""
        own = dict(self.body.layers[self._first :].named_parameters())
        copy_weights(self._weights, {name: own[name] for name in self._weights})

    def _size(self, row: int) -> int:
        return sum(one.size for one in self.windows[row])

    def _read(self, rows: Sequence[int]) -> None:
        new = [row for row in rows if row not in self._inputs]
        for batch in batches(list(map(self._size, new)), token_budget(self.objective.device)):
            chosen = [new[at] for at in batch]
            ids, layout, segments = self.objective.packed(
                [one for row in chosen for one in self.windows[row]]
            )
            with torch.no_grad():
                hidden = self._fast.embeddings(ids, layout, segments)
                for layer in self._fast.layers[: self._first]:
                    hidden = layer(hidden, layout)
            each = iter(hidden.float().split(list(layout.lengths)))
            self._inputs |= {row: [next(each) for _ in self.windows[row]] for row in chosen}

    def _pooled(self, rows: Sequence[int]) -> Tensor:
        inputs = [window for row in rows for window in self._inputs[row]]
        hidden, layout = torch.cat(inputs), Packed([len(window) for window in inputs])
        for layer in self._layers:
            hidden = layer(hidden, layout)
        windows = pool(self._norm(hidden), hidden, layout, "mean")
        return pool(windows, windows, Packed([len(self._inputs[row]) for row in rows]), "mean")


def shuffled_batches(one_pass: Tensor, size: int) -> Iterator[Any]:
    while True:
        shuffled = one_pass[torch.randperm(len(one_pass))]
        yield from (batch.unique() for batch in shuffled.tensor_split(len(one_pass) // size))


def contrastive_loss(cosines: Tensor, batch: Tensor, classes: Tensor) -> Tensor:
    """Supervised contrastive loss: each text should pick out the others of its class."""
    itself = functional.one_hot(batch, len(classes)).bool()
    chances = (cosines / TEMPERATURE).masked_fill(itself, -1e4).log_softmax(dim=1)
    same = (classes[batch, None] == classes) & ~itself
    return -((chances * same).sum(dim=1) / same.sum(dim=1).clamp(min=1)).mean()
