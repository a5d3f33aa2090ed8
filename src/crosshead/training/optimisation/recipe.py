"""A run's hyperparameters, and the defaults of those that the user did not give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...checkpoints.checkpoint import Checkpoint
from ...declarations.training import Settings
from ..initial_model.presets import PRESETS
from ..objectives.objective import Unit

BATCH_EXAMPLES, CONTRASTED_EXAMPLES = 32, 64
FINE_TUNING_TOKENS = 2048  # in a batch, at most
FEWEST_TOKENS = 256
FEWEST_STEPS = 300  # a run in minutes prefers smaller batches to fewer steps than this
MAX_VALIDATIONS = 20
VALIDATION_SHARE = 0.05  # of the work, at most
BACKWARD_COST = 3  # of a forward and backward pass, relative to a forward pass


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_tokens: int
    learning_rate: float  # at its peak
    head_rate: float  # times that, for the head
    warmup_steps: int
    decay: str  # "linear", to zero, or "inverse_square_root"
    second_moment: float  # Adam's beta 2
    weight_decay: float
    dropout: float | None  # None: the checkpoint's own
    label_smoothing: float
    clip: float  # 0: none
    check_every: int  # steps between validations
    checked_units: int  # how many of the validation units each validation uses
    patience: int  # validations without a gain before it stops; 0: never
    averaged: int  # how many sets of weights, from the end of the run
    # Set when a run in minutes falls behind: from this step and share of the peak, down to zero.
    turn: tuple[int, float] | None = None

    def share_of_peak(self, step: int) -> float:
        """The learning rate after `step` steps, as a fraction of its peak."""
        if step < self.warmup_steps:
            return (step + 1) / self.warmup_steps
        if self.decay != "linear":
            return math.sqrt(max(self.warmup_steps, 1) / (step + 1))
        start, share = self.turn or (self.warmup_steps, 1.0)
        return share * (self.steps - step) / (self.steps - start)

    def is_averaged(self, step: int) -> bool:
        """Whether to average this step's weights: evenly spaced steps in the last twelfth."""
        gap, left = max(self.steps // 120, 1), self.steps - step
        return left % gap == 0 and left < min(gap * self.averaged, self.steps / 10)

    def shortened(self, step: int, steps: int) -> "Recipe":
        return replace(self, steps=steps, turn=(step, self.share_of_peak(step)))


class Planner:
    def __init__(
        self,
        settings: Settings,
        checkpoint: Checkpoint,
        units: Sequence[Unit],
        published: bool,
        new_head: bool,
        contrastive: bool = False,
    ) -> None:
        self.settings, self.checkpoint = settings, checkpoint
        self.published, self.new_head, self.contrastive = published, new_head, contrastive
        self.preset = PRESETS[settings["scratch"]] if settings["scratch"] else None
        self.count, self.tokens = len(units), sum(one.size for one in units)
        self.seq2seq = hasattr(checkpoint.family.build, "encode")

    def batch_tokens(self, affordable: float = math.inf) -> int:
        """The tokens in a batch. `affordable` is about how many there is time to train on."""
        if self.settings["batch_tokens"]:
            return self.settings["batch_tokens"]
        if self.contrastive:  # the rest of the batch are an example's negatives
            examples = min(CONTRASTED_EXAMPLES, max(self.count / 4, 8))
            return round(min(examples * self.tokens / self.count, 2 * FINE_TUNING_TOKENS))
        if self.preset and self.published:
            return self.preset.batch_tokens
        if self.preset:
            default = min(self.preset.short_batch_tokens, max(self.tokens / 16, FEWEST_TOKENS))
        else:
            examples = min(BATCH_EXAMPLES, max(self.count / 16, 4))
            default = min(examples * self.tokens / self.count, FINE_TUNING_TOKENS)
        return round(min(default, max(affordable / FEWEST_STEPS, FEWEST_TOKENS)))

    def batches(self, batch_tokens: int) -> int:
        """The number of batches in one epoch."""
        return min(max(round(self.tokens / batch_tokens), 1), self.count)

    def wanted_steps(self, batch_tokens: int) -> int:
        """The number of steps to take. Under --minutes, it is an upper bound."""
        settings, batches = self.settings, self.batches(batch_tokens)
        if settings["steps"] or settings["epochs"]:
            return settings["steps"] or math.ceil((settings["epochs"] or 0) * batches)
        if self.preset and self.published:
            return self.preset.steps
        if self.preset:
            passes = 300 if settings["minutes"] else 60 if self.seq2seq else 15
            return max(passes * batches, 3000 if settings["minutes"] else 1000)
        if settings["minutes"]:
            return max(20 * batches, 1000)
        return min(max(3 * batches, FEWEST_STEPS), 20 * batches)

    def recipe(self, steps: int, batch_tokens: int, subset: Sequence[Unit]) -> Recipe:
        settings, preset = self.settings, self.preset
        published = preset if self.published else None
        allowed = VALIDATION_SHARE * BACKWARD_COST * steps * batch_tokens
        checks = min(max(allowed // sum(one.size for one in subset), 1), MAX_VALIDATIONS)
        warmup = round(max(0.1 * steps, min(0.2 * steps, 200) if preset else 0))
        warmup = published.warmup_steps if published else warmup
        warmup = warmup if settings["warmup"] is None else round(settings["warmup"] * steps)
        default = Recipe(
            steps=steps,
            batch_tokens=batch_tokens,
            learning_rate=self._learning_rate(),
            head_rate=10.0 if self.new_head and not (preset or settings["lora"]) else 1.0,
            warmup_steps=warmup,
            decay="inverse_square_root" if published else "linear",
            second_moment=0.98 if preset else 0.999,
            weight_decay=0.0 if published else 0.05 if preset else 0.01,
            dropout=self._dropout(steps / self.batches(batch_tokens)),
            label_smoothing=0.1 if preset else 0.0,
            clip=1.0,
            check_every=math.ceil(steps / checks),
            checked_units=len(subset),
            patience=5,
            averaged=preset.averaged if preset else 0,
        )
        return overridden(default, settings)

    def _learning_rate(self) -> float:
        if self.preset:  # the other shapes cannot stand a translator's rate
            rate = self.preset.learning_rate
            return rate if self.seq2seq else min(rate, 0.002)
        # Narrow models need larger steps: 5e-5 at BERT's width, and 1.4e-4 at half of it.
        rate = 5e-5 * (768 / self.checkpoint.config.width) ** 1.5
        rate = self.checkpoint.family.learning_rate or rate
        rate *= (10 if self.settings["lora"] else 1) * (0.4 if self.contrastive else 1)
        return float(f"{min(rate, 1e-3):.2g}")

    def _dropout(self, passes: float) -> float | None:
        """The more often a model meets each example, the more it needs: 0.1 up to a dozen passes,
        rising to the preset's own at the 150 for which that was published."""
        if self.preset is None or self.published:
            return self.preset.dropout if self.preset else None
        way = min(max(math.log(passes / 12) / math.log(150 / 12), 0), 1)
        return round(0.1 + way * (self.preset.dropout - 0.1), 2)


def overridden(recipe: Recipe, settings: Settings) -> Recipe:
    names = ("learning_rate", "weight_decay", "dropout", "label_smoothing", "clip", "patience")
    given: Any = {name: value for name in names if (value := settings.get(name)) is not None}
    return replace(recipe, **given)
