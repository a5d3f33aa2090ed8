"""The inputs that a linear probe and a run of steps share, and how both publish their model."""

import math
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.saving import save
from ...declarations import TASKS
from ...declarations.training import Settings
from ...nn.heads import Head
from ...runtime import kernels
from ...runtime.settings import Runtime
from ...text.tokenizer import Tokenizer
from ..data.corpus import Corpus
from ..objectives import Objective
from ..objectives.objective import Unit
from ..optimisation.batches import for_validation
from ..publishing import export
from ..publishing.result import Training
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

    def save_final(self, model: Head, tokenizer: Tokenizer, mean: bool) -> None:
        """Save the model. `mean` says that a later head on this body should pool by mean."""
        objective, final = self.objective, self.folder.final
        objective.finish(model)
        own = {"task": objective.name, **vars(self.corpus.train.columns)}
        own |= objective.manifest_entries()
        with self.folder.writing():
            shutil.rmtree(final, ignore_errors=True)
            save(model, tokenizer, final)
            export.add_to_manifest(final, {**own, "body_pools_by_mean": mean})

    def predicted_scores(self, subset: Sequence[Unit], loss: float) -> dict[str, Any]:
        tokens, chosen, name = 0, {}, self.objective.name
        for one in subset:
            if not TASKS[name].writes_text or tokens < GENERATED_TOKENS:
                tokens += one.size
                chosen[one.example] = self.corpus.valid.examples[one.example]
        valid = replace(self.corpus.valid, examples=list(chosen.values()))
        deadline = self.began + self.seconds
        return export.predicted_scores(self.folder.final, name, valid, loss, self.runtime, deadline)

    def publish(self, used: Mapping[str, Any], examples: int, **fields: Any) -> Training:
        """Publish the model. `used` are the chosen settings, and `fields` go to `Training`."""
        train, valid, settings = self.corpus.train, self.corpus.valid, self.settings
        data = {
            "file": train.table.path.name,
            "target_file": settings["target_file"] and Path(settings["target_file"]).name,
            "validation_file": None if self.corpus.held_out else valid.table.path.name,
            **vars(train.columns),
            "training_examples": examples,
            "validation_examples": len(valid.examples),
            "skipped_rows": train.skipped + valid.skipped,
            "fingerprint": self.corpus.fingerprint,
        }
        training = Training(
            **fields,
            folder=str(self.folder.out),
            task=self.objective.name,
            seconds=round(time.monotonic() - self.began, 1),
            data=data,
            settings={**for_showing(settings), **used},
        )
        with self.folder.writing():
            export.describe(self.folder.final, training)
        self.folder.publish()
        return training
