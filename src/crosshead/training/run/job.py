"""The inputs that a linear probe and a run of steps share, and how both publish their model."""

import math
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...checkpoints.adapter_saving import Factors, make_adapter
from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.manifest import EXAMPLES_FILE, MANIFEST
from ...checkpoints.saving import Contents, write
from ...declarations import TASKS
from ...declarations.training import Settings
from ...nn.heads import Head
from ...runtime import kernels
from ...runtime.settings import Runtime
from ...tasks.novelty import KnownTexts
from ...text.tokenizer import Tokenizer
from ..data.corpus import Corpus
from ..objectives import Objective
from ..objectives.objective import Unit
from ..optimisation.batches import for_validation
from ..publishing import export
from ..publishing.result import Training, body_began_as
from .processes import Processes
from .run_folder import RunFolder
from .settings import for_showing

GENERATED_TOKENS = 20_000  # of validation examples that a finished model generates outputs for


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
        return 60 * self.settings["minutes"] if self.settings["minutes"] else math.inf

    @cached_property
    def base(self) -> tuple[Checkpoint, Tokenizer]:
        """The checkpoint to start from and its tokenizer, once it is known to suit the job."""
        checkpoint = Checkpoint(self.settings["model"] or self.objective.default_model)
        tokenizer = checkpoint.tokenizer()
        self.objective.attach(checkpoint, tokenizer, self.processes.device)
        return checkpoint, tokenizer

    @property
    def start_name(self) -> str:
        """The initial model's name. A folder's path is left out, since the card may be shared."""
        if self.settings["scratch"]:
            return f"scratch {self.settings['scratch']}"
        name = self.base[0].name
        return Path(name).resolve().name if os.path.isdir(os.path.expanduser(name)) else name

    @cached_property
    def units(self) -> list[Unit]:
        return self.objective.all_units(self.corpus.train)

    @cached_property
    def valid_units(self) -> list[Unit]:
        units = self.objective.all_units(self.corpus.valid)
        return for_validation(self.objective, units, self.settings["seed"])

    def save_final(
        self,
        model: Head,
        tokenizer: Tokenizer,
        mean: bool,
        known: KnownTexts | None = None,
        factors: Mapping[str, Factors] | None = None,
    ) -> None:
        """Save the model. `mean` says that a later head on this body should pool by mean.

        `factors` make it an adapter, on the base of the run's initial model.
        """
        objective, final = self.objective, self.folder.final
        objective.finish(model)
        own = {"task": objective.name, **vars(self.corpus.train.columns)}
        contents = objective.contents(model, tokenizer)
        contents.objects[MANIFEST] |= own | objective.manifest_entries()
        contents.objects[MANIFEST]["body_pools_by_mean"] = mean
        if factors:
            make_adapter(contents, model, Checkpoint(self.folder.start), factors)
        with self.folder.writing():
            shutil.rmtree(final, ignore_errors=True)
            write(contents, final)
        if known:
            self.save_known(known)

    def save_known(self, known: KnownTexts) -> None:
        """Add a classifier's known texts to the model that was saved."""
        tensors = {field.name: getattr(known, field.name) for field in fields(known)}
        with self.folder.writing():
            Contents(weights={EXAMPLES_FILE: tensors}).write_into(self.folder.final)
            export.add_to_manifest(self.folder.final, {"novelty": True})

    def predicted_scores(self, subset: Sequence[Unit], loss: float) -> dict[str, Any]:
        tokens, chosen, name = 0, {}, self.objective.name
        for one in subset:
            if not TASKS[name].writes_text or tokens < GENERATED_TOKENS:
                tokens += one.size
                chosen[one.example] = self.corpus.valid.examples[one.example]
        valid = replace(self.corpus.valid, examples=list(chosen.values()))
        deadline, wanted = self.began + self.seconds, self.settings["wanted_precision"]
        return export.predicted_scores(
            self.folder.final, name, valid, loss, self.runtime, deadline, wanted
        )

    def publish(self, used: Mapping[str, Any], examples: int, **rest: Any) -> Training:
        """Publish the model. `used` are the chosen settings, and the rest go to `Training`."""
        train, valid, settings = self.corpus.train, self.corpus.valid, self.settings
        is_apart = not (self.corpus.held_out or self.corpus.is_cross_validated)
        data = {
            "file": train.table.path.name,
            "target_file": settings["target_file"] and Path(settings["target_file"]).name,
            "validation_file": valid.table.path.name if is_apart else None,
            **vars(train.columns),
            "training_examples": examples,
            "validation_examples": len(valid.examples),
            "skipped_rows": train.skipped + valid.skipped * is_apart,
            "fingerprint": self.corpus.fingerprint,
        }
        training = Training(
            **rest,
            folder=str(self.folder.out),
            task=self.objective.name,
            seconds=round(time.monotonic() - self.began, 1),
            data=data,
            settings={**for_showing(settings), **used},
        )
        with self.folder.writing():
            if not training.steps and (began_as := body_began_as(self.base[0])):
                export.add_to_manifest(self.folder.final, {"body_began_as": began_as})
            export.describe(self.folder.final, training)
        self.folder.publish()
        return training
