"""`crosshead.train`: from a file to a folder that holds a model."""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Unpack

import torch

from ..declarations.training import RunOptions, StepSettings, TrainOptions
from ..errors import CrossheadError, Message, OptionError, listing, logger
from ..options import File, check_options, documented, options_of, take_options
from ..runtime.memory import reusing_memory
from ..runtime.settings import Runtime, usable_device
from .data.corpus import Corpus, fingerprint, read_files
from .data.split import divided, hold_out, warn_of_overlap
from .linear_probe.stage import train_head
from .objectives import OBJECTIVES, Objective
from .optimisation.loop import Diverged
from .optimisation.stage import train_in_steps
from .publishing.result import Training, read_training
from .run.job import Job
from .run.processes import process_group
from .run.run_folder import RunFolder
from .run.settings import FILES, check_together, for_showing, for_storing, resumed, settings_of

STEP_SETTINGS = tuple(options_of(StepSettings))


@documented(TrainOptions, "docs/training.md gives the defaults that depend on the model and data.")
def train(task: str, data: File, out: File, **settings: Unpack[TrainOptions]) -> Training:
    """Train a model on a file, and return the `Training` record of the run.

    task: The task that will run the model, such as "classify" or "translate".
    data: A file of inputs, with the right answers.
    out: The folder to write the model to.
    """
    began = time.monotonic()
    if task not in tuple(OBJECTIVES):
        raise CrossheadError(f"{task!r} cannot be trained. Choose from: {', '.join(OBJECTIVES)}.")
    for name, path in (("data", data), ("out", out)):
        if not isinstance(path, str | os.PathLike) or path == "":
            raise CrossheadError(f"{name} must be a path, not {path!r:.60}.")
    given = check_options("train", TrainOptions, settings)
    folder = RunFolder(Path(out).expanduser())
    run = take_options(RunOptions, given)
    resume, overwrite = run["resume"], run["overwrite"]
    if given.get("precision") == "auto":
        del given["precision"]
    if resume and not overwrite and folder.is_finished:
        return already_finished(folder, task, Path(data), given)
    folder.protect([data, *(given[name] for name in FILES if name in given and name != "model")])

    with ExitStack() as stack:
        processes = stack.enter_context(process_group(usable_device(run["device"])))
        earlier = processes.on_main(lambda: folder.description(resume, overwrite))
        if earlier and earlier["task"] != task:
            raise CrossheadError(f"The run in {folder.out} is for {earlier['task']}, not {task}.")
        given = resumed(earlier["settings"], given) if earlier else given
        given = {"freeze": freezes(task, given, processes.device), **given}
        check_together(task, given, {name: one.own_settings for name, one in OBJECTIVES.items()})
        chosen = settings_of(given)
        runtime = Runtime(chosen["precision"], processes.device, run["threads"])
        processes.on_main(lambda: stack.enter_context(folder.locked()))
        objective = OBJECTIVES[task](chosen)
        corpus = read_corpus(objective, Path(data), earlier)

        stack.enter_context(runtime.lock())
        stack.enter_context(torch.enable_grad())
        on_cuda = runtime.device.type == "cuda"
        stack.enter_context(torch.random.fork_rng([runtime.device] if on_cuda else []))
        if runtime.device.type == "cpu":
            stack.enter_context(reusing_memory())
        torch.manual_seed(chosen["seed"])
        job = Job(objective, chosen, corpus, folder, runtime, processes, began)
        processes.on_main(lambda: begin(job, given, new=not earlier))
        try:
            return run_stages(job)
        except CrossheadError as error:
            # A new run that was refused before it learned anything must not block the next try.
            worthless = not (earlier or folder.has_state or isinstance(error, Diverged))
            if worthless and processes.is_main:
                folder.clear()
            raise


def already_finished(folder: RunFolder, task: str, data: Path, given: dict[str, Any]) -> Training:
    """Return a finished run's record if the request is the same, so that scripts can retry."""
    training = read_training(folder.out)
    asked = for_showing(given)
    same = asked == {name: training.settings.get(name) for name in asked}
    if not same or (task, data.name) != (training.task, training.data["file"]):
        raise OptionError(
            "{} holds a finished run with other data or settings. To train that model further, "
            "give it as {model}, with another {out}.",
            folder.out,
        )
    logger.info("The run in %s has already finished.", folder.out)
    return training


def freezes(task: str, given: Mapping[str, Any], device: torch.device) -> bool:
    """Whether to freeze by default: for a classifier on a CPU, unless a step setting is given."""
    stepping = given.keys() & {"scratch", "minutes", *STEP_SETTINGS}
    return OBJECTIVES[task].frozen_by_default and device.type == "cpu" and not stepping


def read_corpus(objective: Objective, data: Path, earlier: dict[str, Any] | None = None) -> Corpus:
    """Read and split the examples. `earlier` describes the run that is being resumed."""
    examples, valid = read_files(objective.name, data, objective.settings)
    digest = fingerprint(examples, valid)
    held: list[int] = []
    if earlier and earlier["fingerprint"] != digest:
        raise OptionError(
            "The examples are not those that the run began with. Give the same files, or start "
            "afresh with {overwrite:True}."
        )
    classes = objective.prepare(examples, valid)
    if valid is None:
        task, settings = objective.name, objective.settings
        held = earlier["held_out"] if earlier else hold_out(examples, classes, task, settings)
        examples, valid = divided(examples, held)
    warn_of_overlap(examples, valid)
    counts = len(examples.examples), len(valid.examples)
    logger.info("{:,} examples to learn from, and {:,} to validate on.".format(*counts))
    return Corpus(examples, valid, digest, held)


def begin(job: Job, given: Mapping[str, Any], new: bool) -> None:
    # Errors in these are raised before an earlier run is deleted.
    if new and not job.settings["scratch"]:
        _ = job.base, job.units, job.valid_units
    if new:
        job.folder.clear()
    data = {"fingerprint": job.corpus.fingerprint, "held_out": job.corpus.held_out}
    job.folder.describe({"task": job.objective.name, "settings": for_storing(given), **data})


def run_stages(job: Job) -> Training:
    settings = job.settings
    if not (settings["freeze"] and job.objective.has_linear_probe):
        return train_in_steps(job)
    if unused := [name for name in STEP_SETTINGS if name in for_showing(settings)]:
        logger.warning(
            Message("A frozen body's head is fitted without steps: {} unused.", listing(unused))
        )
    training = job.processes.on_main(lambda: train_head(job))
    logger.info(
        Message(
            "Only the head was trained. To go further, fine-tune the body too: add {minutes:10}, "
            "or {freeze:False} for as long as it takes."
        )
    )
    return training
