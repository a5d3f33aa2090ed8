"""Trains the head alone, as a whole run or as the warm start of a fine-tune."""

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
from .features import check_size, extract, extracted, headless
from .head import Rows, fit_head, rows_of
from .known_texts import distances, known_texts

EXTRACTION_SHARE = 0.8  # of --minutes
WARM_START_UNITS = 10_000  # enough for a head that a fine-tune will move anyway
WARM_START_SHARE = 0.15


def train_head(job: Job) -> Training:
    (checkpoint, tokenizer), objective = job.base, job.objective
    mean = pools_by_mean(checkpoint)
    model = new_head(checkpoint.body(), objective, mean)
    units, held = [*job.valid_units, *sample(job, len(job.units))], len(job.valid_units)
    check_size(model, units)
    features = extract_resumably(job, headless(checkpoint, model, job.runtime), units)
    read = extracted(units, features)
    examples = len({one.example for one in read[held:]})
    if not examples:
        raise OptionError("The time ran out before any example was read. Allow more {minutes}.")
    if len(read) < len(units):
        logger.warning("There was time for only %d of the examples. Allow more.", examples)
    refit = bool(job.corpus.held_out) and isinstance(objective, Classifying)
    fitted = fit_head(model, objective, features, read, held, refit)

    if isinstance(objective, Classifying):
        valid = rows_of(model, objective, features[:held], read[:held])
        train = rows_of(model, objective, features[held:], read[held:])
        usual = distances(objective, train, valid.features, fitted.logits)
        known = Rows(*map(torch.cat, zip(train, valid, strict=True))) if refit else train
        job.save_final(model, tokenizer, mean, known_texts(objective, known, usual))
        report = if_possible(lambda: objective.report(fitted.logits, fitted.targets))
        scores = {"examples": len(fitted.targets), **report}
    else:
        job.save_final(model, tokenizer, mean)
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
    extractor = headless(job.base[0], model, job.runtime)

    def read(units: Sequence[Unit], share: float) -> tuple[Sequence[Unit], Tensor]:
        deadline = time.monotonic() + share * job.seconds
        features = torch.cat(list(extract(extractor, job.objective, units, deadline)))
        return extracted(units, features), features

    held, first = read(job.valid_units[: WARM_START_UNITS // 10], WARM_START_SHARE / 5)
    units, second = read(sample(job, WARM_START_UNITS), WARM_START_SHARE)
    features = torch.cat([first, second])
    fit_head(model, job.objective, features, [*held, *units], len(held), refit=False)


def sample(job: Job, most: int) -> list[Unit]:
    """A shuffled sample of the units, since there may be time for only the first ones."""
    return random.Random(job.settings["seed"]).sample(job.units, min(most, len(job.units)))


def extract_resumably(job: Job, extractor: Head, units: Sequence[Unit]) -> Tensor:
    """Extract the features of as many units as time allows, saving checkpoints on the way."""
    done = saved_features(job, extractor, units)
    rest = units[len(extracted(units, done[0])) :] if done else units
    saved, deadline = time.monotonic(), job.began + EXTRACTION_SHARE * job.seconds
    with deferred_interrupts() as interrupt:
        for rows in extract(extractor, job.objective, rest, deadline):
            done.append(rows)
            if interrupt.is_set() or time.monotonic() - saved >= 60 * job.settings["save_every"]:
                done = [torch.cat(done)]
                job.folder.save({"features": done[0]}, {})
                saved = time.monotonic()
            if interrupt.is_set():
                logger.error(Message("Stopped, and saved what was read. Go on with {resume:True}."))
                break
    return torch.cat(done)


def saved_features(job: Job, extractor: Head, units: Sequence[Unit]) -> list[Tensor]:
    """The features that an interrupted run saved, unless the body now gives different ones."""
    if not job.folder.has_state:
        return []
    kept = job.folder.load()[0]["features"]
    (again,) = extract(extractor, job.objective, extracted(units, kept)[-1:])
    last = kept[-len(again) :]
    return [kept] if last.shape == again.shape and last.allclose(again, atol=1e-4) else []
