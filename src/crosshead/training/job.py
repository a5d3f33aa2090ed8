"""A run, from its checked examples to its published folder."""

import logging
import math
import os
import random
import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.saving import save
from ..errors import CrossheadError
from ..nn.heads import Head
from ..runtime import kernels
from ..runtime.learning_leaves import speed_up
from ..runtime.settings import Runtime
from . import export
from .batches import Batches, for_validation
from .calibration import plan
from .corpus import Corpus
from .features import extract, headless
from .head_first import Fitted, fit_head, read_keeping
from .learner import Learner
from .loop import Loop, point_at
from .objectives import Objective
from .objectives.classify import Classifying
from .objectives.objective import Unit
from .presets import follows_published
from .processes import Processes
from .recipe import Planner, overridden
from .result import Training
from .run_folder import RunFolder
from .scratch import scratch_body
from .settings import Settings
from .start import new_head, pools_by_mean, trained_head
from .state import State, copied, put, restored

logger = logging.getLogger("crosshead")

WARM_START_UNITS = 10_000  # enough for a head that a fine-tune will move anyway
WARM_START_SHARE = 0.15  # of --minutes
WRITTEN_TOKENS = 20_000  # of validation examples that a finished model is scored on by writing
FINISHING_SECONDS, FINISHING_SHARE = 3, 0.01  # kept back from --minutes, for saving and scoring


@dataclass
class Job:
    objective: Objective
    settings: Settings
    corpus: Corpus
    folder: RunFolder
    runtime: Runtime
    processes: Processes
    began: float

    def __post_init__(self) -> None:
        name = kernels.instruction_set() if self.runtime.device.type == "cpu" else None
        self.objective.engine = kernels.engine(name, self.runtime.threads) if name else None

    @property
    def seconds(self) -> float:
        return 60 * self.settings.minutes if self.settings.minutes else math.inf

    @cached_property
    def units(self) -> list[Unit]:
        return self.objective.all_units(self.corpus.train)

    @cached_property
    def valid_units(self) -> list[Unit]:
        units = self.objective.all_units(self.corpus.valid)
        return for_validation(self.objective, units, self.settings.seed)

    def base(self) -> tuple[Checkpoint, Any]:
        """The checkpoint to start from and its tokenizer, once it is known to suit the job."""
        checkpoint = Checkpoint(self.settings.model or self.objective.default_model())
        tokenizer = checkpoint.tokenizer()
        self.objective.attach(checkpoint, tokenizer, self.processes.device)
        return checkpoint, tokenizer

    def head_alone(self) -> Training:
        """Run the body once, and fit the head."""
        checkpoint, tokenizer = self.base()
        objective, settings, mean = self.objective, self.settings, pools_by_mean(checkpoint)
        model = new_head(checkpoint.body(), objective, mean)
        units, held = self._for_fitting(len(self.units)), len(self.valid_units)
        reader = headless(checkpoint, model, self.runtime)
        deadline = self.began + 0.8 * self.seconds
        features = read_keeping(
            reader, objective, units, deadline, self.folder, settings.save_every
        )
        if len(features) <= sum(len(one.targets) for one in units[:held]):
            raise CrossheadError("The time ran out before any training row was read. Allow more.")
        refit = self.corpus.held_out and isinstance(objective, Classifying)
        fitted = fit_head(model, objective, features, units, held, refit)

        self._save_final(model, tokenizer, {"pooling": "mean"} if mean else {})
        scores = self._fitted_scores(fitted)
        weights = "the body's own, under a head that was fitted"
        weights += " to the validation examples too, after it was scored" if refit else " alone"
        used = {"freeze": True, "penalty": fitted.penalty, "precision": self.runtime.precision}
        facts = {"start": shown(checkpoint.name), "weights": weights, "steps": 0, "settings": used}
        return self._publish(facts, {"loss": fitted.verdict.loss, **scores}, fitted.history)

    def write_start(self) -> None:
        """Every sitting, the first too, loads this from the disk, so that all are alike."""
        objective, facts = self.objective, {"start": f"scratch {self.settings.scratch}"}
        if self.settings.scratch:
            body, tokenizer = scratch_body(objective, self.corpus, self.settings)
            model, fresh, mean = new_head(body, objective, False), True, False
        else:
            checkpoint, tokenizer = self.base()
            facts["start"], mean = shown(checkpoint.name), pools_by_mean(checkpoint)
            kept = trained_head(checkpoint, objective)
            model, fresh = kept or new_head(checkpoint.body(), objective, mean), not kept
            if fresh and isinstance(objective, Classifying):
                self._warm_start(checkpoint, model)
        draft = self.folder.path / "starting"
        with self.folder.writing():
            shutil.rmtree(draft, ignore_errors=True)
            save(model, tokenizer, draft)
            export.remember(
                draft, {**facts, "new_head": fresh, "pooling": "mean" if mean else None}
            )
            draft.replace(self.folder.start)

    def whole_model(self) -> Training:
        """Step through the schedule, from the start or from the last checkpoint."""
        objective, settings, processes = self.objective, self.settings, self.processes
        start = Checkpoint(self.folder.start)
        tokenizer = start.tokenizer()
        objective.attach(start, tokenizer, processes.device)
        learner = Learner(
            self._trainable(start), objective, processes, self.runtime.precision == "bfloat16"
        )
        published = follows_published(objective.name, settings, self.corpus)
        planner = Planner(settings, start, self.units, published, start.manifest["new_head"])
        deadline = None
        if self.folder.has_state:
            state = restored(*self.folder.load(), learner)
            learner.recipe = state.recipe = overridden(state.recipe, settings)
            self.began -= state.seconds
            logger.info("Going on after step %d of %d.", state.step, state.recipe.steps)
        else:
            if settings.minutes:
                deadline = self.began + self.seconds * (1 - FINISHING_SHARE) - FINISHING_SECONDS
            recipe, verdict = plan(learner, planner, self.units, self.valid_units, deadline)
            state = State(
                recipe, history=[point_at(0, None, verdict)], best=copied(learner.weights)
            )
            learner.follow(recipe)
        count = planner.batches(state.recipe.batch_tokens)
        logger.info(
            f"Training for {state.recipe.steps:,} steps of {state.recipe.batch_tokens:,} tokens: "
            f"{state.recipe.steps / count:.3g} passes over the examples."
        )
        checked = self.valid_units[: state.recipe.checked_units]
        batches = Batches(objective, self.units, count, settings.seed)
        loop = Loop(learner, state, batches, checked, self.folder, settings, self.began, deadline)
        loop.run()
        verdict, weights = loop.finish()

        def publish() -> Training:
            model = start.model(objective.head)
            put(dict(learner.model.named_parameters()), dict(model.named_parameters()))
            if writing := objective.writing_settings(start):
                model.body.config.origin["config.json"]["task_specific_params"] = writing
            self._save_final(model, tokenizer, {"pooling": start.manifest["pooling"]})
            used = {**asdict(state.recipe), "passes": state.step / count, "freeze": settings.freeze}
            used |= {"processes": processes.count, "tokens_learned": state.tokens}
            facts = {"start": start.manifest["start"], "weights": weights, "steps": state.step}
            scores = self._predicted_scores(checked, verdict.loss)
            return self._publish(
                {**facts, "settings": used}, {"loss": verdict.loss, **scores}, state.history
            )

        return processes.by_first(publish)

    def _trainable(self, start: Checkpoint) -> Head:
        model = start.model(self.objective.head).to(self.processes.device)
        if self.settings.freeze:
            model.body.requires_grad_(False)
            if not any(weight.requires_grad for weight in model.parameters()):
                raise CrossheadError("This head has no weights of its own. Leave out --freeze.")
        if self.objective.engine and self.runtime.precision != "bfloat16":
            speed_up(model, self.objective.engine)
        return model

    def _for_fitting(self, most: int) -> list[Unit]:
        """Validation first. The rest is shuffled, since time or `most` may leave only a part."""
        shuffled = random.Random(self.settings.seed).sample(self.units, min(most, len(self.units)))
        return [*self.valid_units, *shuffled]

    def _warm_start(self, checkpoint: Checkpoint, model: Head) -> None:
        held = self.valid_units[: WARM_START_UNITS // 10]
        units = self._for_fitting(WARM_START_UNITS)[len(self.valid_units) :]
        reader, parts = headless(checkpoint, model, self.runtime), []
        counts = []
        for own, share in ((held, WARM_START_SHARE / 5), (units, WARM_START_SHARE)):
            done: list[torch.Tensor] = []
            deadline = time.monotonic() + share * self.seconds
            counts.append(extract(reader, self.objective, own, done, deadline))
            parts += done
        read = [*held[: counts[0]], *units[: counts[1]]]
        fit_head(model, self.objective, torch.cat(parts), read, counts[0], refit=False)

    def _fitted_scores(self, fitted: Fitted) -> dict[str, Any]:
        objective = self.objective
        if not isinstance(objective, Classifying):
            return self._predicted_scores(self.valid_units, fitted.verdict.loss)
        scores = export.if_possible(lambda: objective.report(fitted.logits, fitted.targets))
        return {"examples": len(fitted.targets), **scores}

    def _predicted_scores(self, checked: Sequence[Unit], loss: float) -> dict[str, Any]:
        tokens, chosen = 0, set()
        for one in checked:
            if self.objective.scratch_body == "encoder" or tokens < WRITTEN_TOKENS:
                tokens += one.size
                chosen.add(one.example)
        valid = self.corpus.valid
        valid = replace(valid, examples=[valid.examples[index] for index in sorted(chosen)])
        return export.predicted_scores(
            self.folder.final, self.objective.name, valid, loss, self.runtime
        )

    def _save_final(self, model: Head, tokenizer: object, facts: dict[str, Any]) -> None:
        objective, final = self.objective, self.folder.final
        objective.finish(model)
        with self.folder.writing():
            shutil.rmtree(final, ignore_errors=True)
            save(model, tokenizer, final)
            own = {"task": objective.name, **vars(self.corpus.columns), **objective.remembered()}
            export.remember(final, {**own, **facts})

    def _publish(
        self, facts: dict[str, Any], scores: dict[str, Any], history: list[dict[str, Any]]
    ) -> Training:
        train, valid, settings = self.corpus.train, self.corpus.valid, self.settings
        data = {
            "file": train.table.path.name,
            "target_file": settings.target_file and Path(settings.target_file).name,
            "validation_file": None if self.corpus.held_out else valid.table.path.name,
            **vars(self.corpus.columns),
            "training_examples": len(train.examples),
            "validation_examples": len(valid.examples),
            "skipped_rows": train.skipped + valid.skipped,
            "fingerprint": self.corpus.fingerprint(),
        }
        facts["settings"] |= {"seed": settings.seed, "minutes": settings.minutes}
        training = Training(
            **facts,
            folder=str(self.folder.out),
            task=self.objective.name,
            seconds=round(time.monotonic() - self.began, 1),
            data=data,
            scores=scores,
            history=history,
        )
        with self.folder.writing():
            export.describe(self.folder.final, training)
        self.folder.publish()
        return training


def shown(model: str) -> str:
    """A card may be shared, so it names a folder without the path to it."""
    return Path(model).resolve().name if os.path.isdir(os.path.expanduser(model)) else model
