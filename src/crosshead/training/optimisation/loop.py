"""The training loop: step, validate, keep the best weights, save, and meet the deadline."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tqdm import tqdm

from ...declarations.training import Settings
from ...errors import Message, OptionError, logger
from ...progress import step_bar
from ..objectives.objective import Unit
from ..run.clock import seconds_since
from ..run.interruptions import deferred_interrupts
from ..run.run_folder import RunFolder
from .batches import DROPOUT, Batches, generator
from .state import State, copied, copy_weights, point_at, stored
from .trainer import Trainer, Validation

LOG_SECONDS = 60  # seconds between lines of progress, where there is no bar
LATE = 0.02  # of the time left, by which a run in minutes may lag before it is shortened


class Diverged(OptionError):
    """The loss is not finite."""


@dataclass
class Loop:
    trainer: Trainer
    state: State
    batches: Batches
    valid: Sequence[Unit]
    folder: RunFolder
    settings: Settings
    began: float  # when the run would have begun, had it never been stopped
    deadline: float | None = None  # None for a resumed run too, which keeps to its stored steps

    def run(self) -> None:
        state, processes = self.state, self.trainer.processes
        saved = self._loop_began = self._reported = time.monotonic()
        self._first_step, self._first_tokens = state.step, state.tokens
        with (
            deferred_interrupts() as interrupt,
            step_bar(state.step, state.recipe.steps, processes.is_main) as bar,
        ):
            while not self._is_done():
                loss = self._step()
                due = time.monotonic() - saved >= 60 * self.settings["save_every"]
                loss, stopping, saving = processes.total([loss, interrupt.is_set(), due])
                state.recent_losses += loss
                if state.recipe.is_averaged(state.step):
                    state.add_to_average(self.trainer.weights)
                if state.step % state.recipe.check_every == 0 or state.step == state.recipe.steps:
                    self._validate()
                    self._meet_deadline()
                bar.total = state.recipe.steps
                bar.set_postfix_str(f"loss {loss:.3f}, {self._speed():,.0f} tokens/s", False)
                bar.update()
                if bar.disable and time.monotonic() - self._reported > LOG_SECONDS:
                    self._report(f"loss {loss:.3f}")
                if stopping or saving or self._is_done():
                    self._save()
                    saved = time.monotonic()
                if stopping:
                    logger.error(
                        Message(
                            "Stopped after step {}, and saved. Go on with {resume:True}.",
                            state.step,
                        )
                    )
                    raise KeyboardInterrupt

    def finish(self) -> tuple[Validation, str]:
        """Load the best weights. Returns their validation result, and "best" or "average"."""
        state, weights = self.state, self.trainer.weights
        best = state.validation_at(state.best_step)
        if state.averaged > 1:
            copy_weights(state.average, weights)
            mean, _ = self.trainer.validate(self.valid)
            if mean.loss <= best.loss or mean.rank >= best.rank:
                return mean, "average"
        copy_weights(state.best, weights)
        if not state.best_step:
            logger.warning(
                Message(
                    "No step did better on validation than the start, so that is kept. Try more "
                    "data, more time or another {learning_rate}."
                )
            )
        return best, "best"

    def _is_done(self) -> bool:
        recipe = self.state.recipe
        return self.state.step >= recipe.steps or 0 < recipe.patience <= self.state.stale_checks

    def _step(self) -> float:
        state, trainer, recipe = self.state, self.trainer, self.state.recipe
        random = generator(self.settings["seed"], DROPOUT, state.step, trainer.processes.rank)
        torch.manual_seed(random.integers(2**63))
        batch = self.batches[state.step]
        loss = trainer.gradient(batch, recipe.label_smoothing)
        if not trainer.update(recipe.learning_rate * recipe.share_of_peak(state.step)):
            raise self._diverged()
        state.step, state.tokens = state.step + 1, state.tokens + sum(one.size for one in batch)
        return loss

    def _validate(self) -> None:
        state = self.state
        validation, _ = self.trainer.validate(self.valid)
        if not math.isfinite(validation.loss + state.recent_losses):
            raise self._diverged()
        # The start does not count here: a fine-tune often dips below it before it gains.
        earlier = [state.validation_at(point["step"]) for point in state.history[1:]]
        gained = all(validation.loss < one.loss for one in earlier)
        gained |= all(validation.rank > one.rank for one in earlier)
        state.stale_checks = 0 if gained else state.stale_checks + 1
        best = state.validation_at(state.best_step)
        # An untrained head can score by luck, so a lower loss is enough to displace the start.
        if validation.rank > best.rank or (state.best_step == 0 and validation.loss < best.loss):
            state.best_step, state.best = state.step, copied(self.trainer.weights)
        loss = state.recent_losses / (state.step - state.history[-1]["step"])
        state.history.append(point_at(state.step, loss, validation))
        state.recent_losses = 0.0

        measure = self.trainer.objective.measure
        score = "" if validation.score is None else f", {measure} {validation.score:.2f}"
        self._report(f"loss {loss:.3f}; validation loss {validation.loss:.3f}{score}")
        if self._is_done() and state.step < state.recipe.steps:
            logger.info("Stopping early: %d checks brought no gain.", state.stale_checks)

    def _report(self, news: str) -> None:
        step, steps = self.state.step, self.state.recipe.steps
        left = tqdm.format_interval((steps - step) * self._seconds_a_step())
        speed = f"{self._speed():,.0f} tokens/s"
        logger.info(f"Step {step:,} of {steps:,}: {news}; {speed}, {left} left.")
        self._reported = time.monotonic()

    def _meet_deadline(self) -> None:
        """If the machine has slowed since it was timed, end the decay sooner."""
        state, deadline = self.state, self.deadline
        if deadline is None or not state.recipe.warmup_steps <= state.step < state.recipe.steps:
            return
        possible = self.trainer.processes.on_main(
            lambda: (deadline - time.monotonic()) / self._seconds_a_step()
        )
        if state.recipe.steps - state.step > max(possible * (1 + LATE), 1):
            state.recipe = state.recipe.shortened(state.step, state.step + max(int(possible), 1))

    def _seconds_a_step(self) -> float:
        return seconds_since(self._loop_began) / (self.state.step - self._first_step)

    def _speed(self) -> float:
        return (self.state.tokens - self._first_tokens) / seconds_since(self._loop_began)

    def _save(self) -> None:
        if not all(weight.isfinite().all() for weight in self.trainer.weights.values()):
            raise self._diverged()
        self.state.seconds = time.monotonic() - self.began
        self.trainer.processes.on_main(lambda: self.folder.save(*stored(self.state, self.trainer)))

    def _diverged(self) -> Diverged:
        return Diverged(
            "The loss is no longer finite after step {:,}. The last good checkpoint is kept in {}: "
            "go on from it with {resume:True} and a {learning_rate} below {:g}.",
            *(self.state.step, self.folder.path, self.state.recipe.learning_rate),
        )
