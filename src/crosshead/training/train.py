"""`crosshead.train`: from a file to a folder that holds a model."""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import torch

from ..declarations.training import RunOptions, TrainOptions
from ..errors import CrossheadError, Message, OptionError, listing, logger
from ..options import File, check_options, documented, take_options
from ..runtime.memory import reusing_memory
from ..runtime.settings import Runtime, usable_device
from .data.corpus import Corpus, fingerprint, read_files, read_unlabelled
from .data.split import divided, hold_out, warn_of_overlap
from .few_examples.stage import train_by_cross_validation
from .linear_probe.stage import train_head
from .objectives import OBJECTIVES, Objective
from .optimisation.loop import Diverged
from .optimisation.stage import train_in_steps
from .publishing.result import Training, read_training
from .run.job import Job
from .run.processes import process_group
from .run.run_folder import RunFolder
from .run.settings import FILES, check_together, for_showing, for_storing, resumed, settings_of
from .run.way import STEP_SETTINGS, Way, has_few_examples, stored_way, way_for

MISREAD = (
    " If the file is a labelling tool's export, start afresh: the Crosshead that began the run "
    "misread its labels."
)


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
        check_together(task, given, {name: one.own_settings for name, one in OBJECTIVES.items()})
        if not earlier and "balance" in OBJECTIVES[task].own_settings:
            given = {"balance": True, **given}  # stored, since runs that lack it go on without
        chosen = settings_of(given)
        runtime = Runtime(chosen["precision"], processes.device, run["threads"])
        processes.on_main(lambda: stack.enter_context(folder.locked()))
        objective = OBJECTIVES[task](chosen)
        corpus, way = read_corpus(objective, Path(data), processes.device, earlier)
        given["freeze"] = chosen["freeze"] = way.freeze

        stack.enter_context(runtime.lock())
        stack.enter_context(torch.enable_grad())
        if runtime.device.type == "cpu":
            stack.enter_context(torch.random.fork_rng([]))
            stack.enter_context(reusing_memory())
        else:
            forked = torch.random.fork_rng([runtime.device], device_type=runtime.device.type)
            stack.enter_context(forked)
        torch.manual_seed(chosen["seed"])
        job = Job(objective, chosen, corpus, folder, runtime, processes, began)
        processes.on_main(lambda: begin(job, given, way, new=not earlier))
        try:
            return run_stages(job, way)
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


def read_corpus(
    objective: Objective, data: Path, device: torch.device, earlier: dict[str, Any] | None = None
) -> tuple[Corpus, Way]:
    """Read and split the examples. `earlier` describes the run that is being resumed."""
    task, settings = objective.name, objective.settings
    examples, valid = read_files(task, data, settings)
    path, encoding = settings["unlabelled"], settings["encoding"]
    unlabelled = read_unlabelled(Path(path), examples, encoding) if path else None
    digest = fingerprint(examples, valid, unlabelled)
    held: list[int] = []
    if earlier and earlier["fingerprint"] != digest:
        raise OptionError(
            "The examples are not those that the run began with. Give the same files, or start "
            "afresh with {overwrite:True}.{}",
            "" if "way" in earlier else MISREAD,
        )
    classes = objective.prepare(examples, valid)
    way = stored_way(earlier) if earlier else way_for(objective, examples, device)
    if way.default_model:
        objective.default_model = way.default_model
    if way.cross_validates:
        logger.info(f"{len(examples.examples):,} examples, each scored by cross-validation.")
        return Corpus(examples, examples, digest, held, unlabelled), way
    if valid is None:
        held = earlier["held_out"] if earlier else hold_out(examples, classes, task, settings)
        examples, valid = divided(examples, held)
    warn_of_overlap(examples, valid)
    counts = len(examples.examples), len(valid.examples)
    logger.info("{:,} examples to learn from, and {:,} to validate on.".format(*counts))
    return Corpus(examples, valid, digest, held), way


def begin(job: Job, given: Mapping[str, Any], way: Way, new: bool) -> None:
    # Errors in these are raised before an earlier run is deleted.
    if new and not job.settings["scratch"]:
        _ = job.base, job.units
        _ = None if way.cross_validates else job.valid_units
    if new:
        job.folder.clear()
    data = {"fingerprint": job.corpus.fingerprint, "held_out": job.corpus.held_out}
    chosen = {"way": asdict(way)}
    job.folder.describe(
        {"task": job.objective.name, "settings": for_storing(given), **data, **chosen}
    )


def run_stages(job: Job, way: Way) -> Training:
    settings = job.settings
    if not (settings["freeze"] and job.objective.has_linear_probe):
        return train_in_steps(job)
    if unused := [name for name in STEP_SETTINGS if name in for_showing(settings)]:
        logger.warning(
            Message("A frozen body's head is fitted without steps: {} unused.", listing(unused))
        )
    stage = (
        partial(train_by_cross_validation, may_tune=way.may_tune)
        if way.cross_validates
        else train_head
    )
    training = job.processes.on_main(partial(stage, job))
    if has_few_examples(job.objective):
        logger.info("To go further, label more rows. crosshead review says which.")
    else:
        logger.info(
            Message(
                "{} trained. To go further, fine-tune the whole body: add {minutes:10}, or "
                "{freeze:False} for as long as it takes.",
                "The last layers were" if training.steps else "Only the head was",
            )
        )
    return training
