"""A run that trains the head alone, and the same as the first stage of a fine-tune."""

import random
import time
from collections.abc import Sequence

import torch
from torch import Tensor

from ...errors import Message, OptionError, logger
from ...nn.heads import Head
from ..initial_model.heads import new_head, pools_by_mean
from ..objectives.classify import Classifying
from ..objectives.objective import Unit
from ..publishing.export import if_possible
from ..publishing.result import Training
from ..run.interruptions import deferred_interrupts
from ..run.job import Job
from .features import check_size, covered, extract, headless
from .head import fit_head

READING_SHARE = 0.8  # of --minutes
WARM_START_UNITS = 10_000  # enough for a head that a fine-tune will move anyway
WARM_START_SHARE = 0.15


def train_head(job: Job) -> Training:
    (checkpoint, tokenizer), objective = job.base, job.objective
    mean = pools_by_mean(checkpoint)
    model = new_head(checkpoint.body(), objective, mean)
    units, held = [*job.valid_units, *sample(job, len(job.units))], len(job.valid_units)
    check_size(model, units)
    features = read_keeping(job, headless(checkpoint, model, job.runtime), units)
    read = covered(units, features)
    examples = len({one.example for one in read[held:]})
    if not examples:
        raise OptionError("The time ran out before any example was read. Allow more {minutes}.")
    if len(read) < len(units):
        logger.warning("There was time for only %d of the examples. Allow more.", examples)
    refit = bool(job.corpus.held_out) and isinstance(objective, Classifying)
    fitted = fit_head(model, objective, features, read, held, refit)

    job.save_final(model, tokenizer, mean)
    if isinstance(objective, Classifying):
        report = if_possible(lambda: objective.report(fitted.logits, fitted.targets))
        scores = {"examples": len(fitted.targets), **report}
    else:
        scores = job.predicted_scores(job.valid_units, fitted.validation.loss)
    return job.publish(
        {"penalty": fitted.penalty},
        examples,
        start=job.start_name,
        weights="refitted_head" if refit else "head",
        steps=0,
        scores={"loss": fitted.validation.loss, **scores},
        history=fitted.history,
    )


def warm_start(job: Job, model: Head) -> None:
    reader = headless(job.base[0], model, job.runtime)

    def read(units: Sequence[Unit], share: float) -> tuple[Sequence[Unit], Tensor]:
        deadline = time.monotonic() + share * job.seconds
        features = torch.cat(list(extract(reader, job.objective, units, deadline)))
        return covered(units, features), features

    held, first = read(job.valid_units[: WARM_START_UNITS // 10], WARM_START_SHARE / 5)
    units, second = read(sample(job, WARM_START_UNITS), WARM_START_SHARE)
    features = torch.cat([first, second])
    fit_head(model, job.objective, features, [*held, *units], len(held), refit=False)


def sample(job: Job, most: int) -> list[Unit]:
    """Shuffled, since time may leave room for only the first."""
    return random.Random(job.settings["seed"]).sample(job.units, min(most, len(job.units)))


def read_keeping(job: Job, reader: Head, units: Sequence[Unit]) -> Tensor:
    """Features of as many first units as time allows, checkpointed like any other work."""
    done = kept_features(job, reader, units)
    rest = units[len(covered(units, done[0])) :] if done else units
    saved = time.monotonic()
    with deferred_interrupts() as interrupt:
        for rows in extract(reader, job.objective, rest, job.began + READING_SHARE * job.seconds):
            done.append(rows)
            if interrupt.is_set() or time.monotonic() - saved >= 60 * job.settings["save_every"]:
                done = [torch.cat(done)]
                job.folder.save({"features": done[0]}, {})
                saved = time.monotonic()
            if interrupt.is_set():
                logger.error(Message("Stopped, and saved what was read. Go on with {resume:True}."))
                break
    return torch.cat(done)


def kept_features(job: Job, reader: Head, units: Sequence[Unit]) -> list[Tensor]:
    """Those of an earlier sitting, unless the body has since changed and now gives others."""
    if not job.folder.has_state:
        return []
    kept = job.folder.load()[0]["features"]
    (again,) = extract(reader, job.objective, covered(units, kept)[-1:])
    last = kept[-len(again) :]
    return [kept] if last.shape == again.shape and last.allclose(again, atol=1e-4) else []
