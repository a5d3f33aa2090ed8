"""`crosshead.train`: from a file to a folder that holds a model."""

import logging
import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from ..errors import CrossheadError
from ..runtime.memory import reusing_memory
from ..runtime.settings import Runtime
from .corpus import Corpus, read_files, split
from .job import Job
from .objectives import OBJECTIVES, Objective
from .processes import joined
from .result import Training, read_training
from .run_folder import RunFolder
from .settings import STEP_SETTINGS, Settings, checked, for_task, resumed, spelled

logger = logging.getLogger("crosshead")

File = str | os.PathLike[str]


def train(
    task: str,
    data: File,
    out: File,
    *,
    resume: bool = False,
    overwrite: bool = False,
    precision: str = "auto",
    device: str | torch.device | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Training:
    """Train a model for `task` on the file `data`, and write it to the folder `out`.

    The `settings` are the command's options, such as `model`, `scratch`, `valid` and `minutes`.
    """
    began = time.monotonic()
    if task not in tuple(OBJECTIVES):
        raise CrossheadError(f"{task!r} cannot be trained. Choose from: {', '.join(OBJECTIVES)}.")
    for name, path in (("data", data), ("out", out)):
        if not isinstance(path, str | os.PathLike) or path == "":
            raise CrossheadError(f"{name} is a path, not {path!r}.")
    given, folder = checked(settings), RunFolder(Path(out).expanduser())
    if resume and not overwrite and folder.is_finished:
        logger.info("The run in %s has already finished.", folder.out)
        return read_training(folder.out)
    runtime = Runtime(precision, device, threads)

    with ExitStack() as stack:
        processes = stack.enter_context(joined(runtime.device))
        runtime.device = processes.device
        earlier = processes.by_first(lambda: folder.description(resume, overwrite))
        if earlier and earlier["task"] != task:
            raise CrossheadError(
                f"The run in {folder.out} learns to {earlier['task']}, not to {task}."
            )
        given = resumed(earlier["settings"], given) if earlier else given
        given = {"freeze": freezes(task, given, runtime), **given}
        chosen = for_task(task, given)
        processes.by_first(lambda: stack.enter_context(folder.claimed()))

        objective = OBJECTIVES[task](chosen)
        corpus = studied(objective, Path(data), chosen)
        description = {"task": task, "settings": given, "data": corpus.fingerprint()}
        if earlier and earlier["data"] != description["data"]:
            raise CrossheadError(
                f"The examples are not those that the run in {folder.out} began with. Give the "
                "same files, or start afresh with --overwrite."
            )
        for context in (runtime.turn(), reusing_memory(), torch.enable_grad()):
            stack.enter_context(context)
        stack.enter_context(
            torch.random.fork_rng([runtime.device] * (runtime.device.type == "cuda"))
        )
        torch.manual_seed(chosen.seed)
        job = Job(objective, chosen, corpus, folder, runtime, processes, began)
        return carry_out(job, None if earlier else description)


def freezes(task: str, given: Mapping[str, Any], runtime: Runtime) -> bool:
    """By default a classifier on a CPU does, unless something was said of its steps."""
    stepping = given.keys() & {"scratch", "minutes", *STEP_SETTINGS}
    return task == "classify" and runtime.device.type == "cpu" and not stepping


def studied(objective: Objective, data: Path, settings: Settings) -> Corpus:
    examples, valid, columns = read_files(objective.name, data, settings)
    classes = objective.study(examples, valid)
    if valid is None:
        examples, valid = split(examples, classes, objective.name, settings)
    counts = len(examples.examples), len(valid.examples)
    logger.info("{:,} examples to learn from, and {:,} to validate on.".format(*counts))
    return Corpus(examples, valid, columns)


def carry_out(job: Job, description: Mapping[str, Any] | None) -> Training:
    """`description` is that of a new run."""
    settings, folder, by_first = job.settings, job.folder, job.processes.by_first
    if description:
        by_first(lambda: begin(job, description))
    if not (settings.freeze and job.objective.name in ("classify", "tag")):
        by_first(lambda: None if folder.has_start else job.write_start())
        return job.whole_model()
    if unused := [spelled(name) for name in STEP_SETTINGS if getattr(settings, name) is not None]:
        logger.warning("A frozen body's head is fitted without steps, so %s is unused.", unused[0])
    training = by_first(job.head_alone)
    logger.info(
        "Only the head was trained. To go further, fine-tune the body too: add --minutes 10, or "
        "--no-freeze for as long as it takes."
    )
    return training


def begin(job: Job, description: Mapping[str, Any]) -> None:
    """Whatever can be found wrong is found before an earlier run in the folder is given up."""
    if not job.settings.scratch:
        job.base()
        _ = job.units, job.valid_units
    job.folder.begin(description)
