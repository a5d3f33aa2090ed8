"""Turns --minutes into a number of steps, by timing a few that change nothing."""

import time
from collections.abc import Sequence

from ..objectives.objective import Unit
from ..run.clock import TICK_SECONDS, seconds_since
from .batches import Batches
from .recipe import BACKWARD_COST, Planner, Recipe
from .trainer import Trainer, Validation

VALIDATION_SHARE = 0.03  # of the time, for any one validation
TRIAL_SHARE, LONGEST_TRIAL = 0.015, 20  # the second in seconds
MARGIN = 0.98


def plan(
    trainer: Trainer,
    planner: Planner,
    units: Sequence[Unit],
    valid: Sequence[Unit],
    deadline: float | None,
) -> tuple[Recipe, Validation]:
    """Choose the recipe. Also returns the validation result before the first step."""
    processes, began = trainer.processes, time.monotonic()
    if deadline is None:
        validation, _ = trainer.validate(valid)
        tokens = planner.batch_tokens()
        return planner.recipe(planner.wanted_steps(tokens), tokens, valid), validation

    def agreed(seconds: float) -> float:
        return processes.total([seconds])[0] / processes.count

    left = agreed(deadline - began)
    validation, read = trainer.validate(valid, began + VALIDATION_SHARE * left)
    subset, validation_time = valid[:read], agreed(seconds_since(began))
    pace = sum(one.size for one in subset) / validation_time / BACKWARD_COST
    tokens = planner.batch_tokens(pace * left)
    most = planner.wanted_steps(tokens)

    trainer.set_recipe(planner.recipe(most, tokens, subset))
    batches = Batches(trainer.objective, units, planner.batches(tokens), planner.settings["seed"])
    times: list[float] = []
    while len(times) < 2 or sum(times) < min(TRIAL_SHARE * left, LONGEST_TRIAL):
        began = time.monotonic()
        trainer.gradient(batches[len(times)])
        trainer.update(0.0)
        times.append(agreed(time.monotonic() - began))
    warm = times[max(len(times) // 4, 1) :]  # the first ones wait for fresh memory
    step = max(sum(warm), TICK_SECONDS) / len(warm)

    left = MARGIN * agreed(deadline - time.monotonic())
    guess = planner.recipe(max(int(left / step), 1), tokens, subset)
    left -= validation_time * (guess.steps // guess.check_every + 1)
    return planner.recipe(min(max(int(left / step), 1), most), tokens, subset), validation
