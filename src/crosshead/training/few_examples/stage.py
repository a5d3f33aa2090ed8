"""Trains a classifier with no rows held out, by the method that cross-validation prefers."""

import math
from typing import Any

import torch

from ...errors import Message, OptionError, logger
from ...nn import Encoder
from ...nn.heads import Head
from ..initial_model.heads import new_head, pools_by_mean
from ..linear_probe.features import check_size, extracted, headless
from ..linear_probe.head import Rows, last_inputs, set_output
from ..linear_probe.known_texts import known_texts
from ..linear_probe.linear_fit import PENALTIES
from ..linear_probe.stage import extract_resumably, sample
from ..objectives.classify import Classifying
from ..optimisation.state import point_at
from ..optimisation.trainer import Validation
from ..publishing.export import if_possible
from ..publishing.result import Training
from ..run.job import Job
from .cross_validation import CrossValidation, Method, OutOfTime, Trial
from .heads import HeadFitter
from .texts import Texts, label_names, labelled_texts, sample_of
from .tuning import Tuner

FOLDS = 5
ONE_LABEL_PENALTIES = (100.0, 10.0, 1.0)
# Each method usually helps, and few rows measure it roughly. So it stays unless its loss is higher
# by more than this share.
TOLERANCE = 0.02
UNLABELLED_SHARE, TRIALS_SHARE = 0.3, 0.95  # of --minutes
DESCRIPTIONS = {
    "label_names": "the labels' names as examples",
    "self_training": "guessed labels for the unlabelled texts",
    "contrastive_tuning": "contrastive tuning of the body",
}


def train_by_cross_validation(job: Job, may_tune: bool) -> Training:
    (checkpoint, tokenizer), objective = job.base, job.objective
    assert isinstance(objective, Classifying)
    mean, one_label = pools_by_mean(checkpoint), objective.problem == "one_label"
    model: Any = new_head(checkpoint.body(), objective, mean)
    extractor = headless(checkpoint, model, job.runtime)
    texts = read_texts(job, objective, model, extractor)
    fitter = HeadFitter(objective, model.output.bias is not None, by_direction=mean and one_label)
    validation = CrossValidation(fitter, texts, last_inputs(model, texts.features))
    may_tune = may_tune and fitter.by_direction
    if may_tune and isinstance(model.body, Encoder) and isinstance(extractor.body, Encoder):
        validation.tuner = Tuner(objective, model.body, extractor.body, texts.windows)

    best, history = choose(validation, job.began + TRIALS_SHARE * job.seconds)
    layer, features = validation.finish(best)
    set_output(model, layer)
    targets, order = texts.targets[texts.labelled], torch.randperm(len(features))
    rows = Rows(features[order], targets[order])
    known = known_texts(objective, rows, validation.held_out_distances(best))
    job.save_final(model, tokenizer, mean, known)
    report = if_possible(lambda: objective.report(best.logits, targets))
    used = {"folds": len(best.held), **best.method._asdict(), "freeze": not best.tuned}
    return job.publish(
        used | {"unlabelled_examples": len(texts.unlabelled) if best.method.self_training else 0},
        len(targets),
        start=job.start_name,
        weights="tuned" if best.tuned else "refitted_head",
        steps=validation.tuner.steps if validation.tuner and best.tuned else 0,
        scores={"loss": best.loss, "examples": len(targets), **report},
        history=history,
    )


def read_texts(job: Job, objective: Classifying, model: Head, extractor: Head) -> Texts:
    corpus, units = job.corpus, sample(job, len(job.units))
    check_size(model, units)
    features = extract_resumably(job, extractor, units)
    texts = labelled_texts(objective, corpus.train, extracted(units, features), features, FOLDS)
    if len(texts.folds) < 2:
        raise OptionError("The time ran out before the examples were read. Allow more {minutes}.")
    if len(features) < len(units):
        logger.warning("There was time for only %d of the examples. Allow more.", len(texts.folds))
    if names := label_names(objective, corpus.train):
        texts.extend(objective, extractor, names, math.inf)
    if corpus.unlabelled:
        deadline = job.began + UNLABELLED_SHARE * job.seconds
        pile = sample_of(objective, corpus.unlabelled)
        texts.extend(objective, extractor, pile, deadline)
        if (read := len(texts.unlabelled)) < len(pile.examples):
            logger.warning(Message("Read only {:,} unlabelled texts. Allow more {minutes}.", read))
    return texts


def choose(validation: CrossValidation, deadline: float) -> tuple[Trial, list[dict[str, Any]]]:
    """Find the penalty, and then add each method that does no harm. Also returns the history."""
    objective, texts = validation.fitter.objective, validation.texts
    targets = texts.targets[texts.labelled]
    history: list[dict[str, Any]] = []

    def tried(method: Method, deadline: float = math.inf) -> Trial:
        trial, score = validation.trial(method, deadline), None
        if objective.measure:
            right, possible = objective.count_correct(trial.logits, targets)
            score = 100 * right / max(possible, 1)
        history.append(point_at(len(history) + 1, None, Validation(trial.loss, score)))
        return trial

    first, *others = ONE_LABEL_PENALTIES if objective.problem == "one_label" else PENALTIES[::2]
    best = tried(Method(first))
    for penalty in others:
        if (trial := tried(Method(penalty))).loss >= best.loss:
            break
        best = trial
    possible = {
        "label_names": len(texts.names),
        "self_training": len(texts.unlabelled),
        "contrastive_tuning": validation.tuner,
    }
    for name in filter(possible.get, possible):
        if name == "contrastive_tuning" and torch.equal(best.logits.argmax(dim=1), targets):
            break  # it takes most of the time, and no gain could be shown
        try:
            trial = tried(best.method._replace(**{name: True}), deadline)
        except OutOfTime:
            logger.warning(Message("No time for {}. Allow more {minutes}.", DESCRIPTIONS[name]))
            continue
        kept = trial.loss <= (1 + TOLERANCE) * best.loss
        logger.info(
            "Tried %s: loss %.3f from %.3f, accuracy %.1f. %s.",
            *(DESCRIPTIONS[name], trial.loss, best.loss, history[-1]["valid_score"]),
            "Kept" if kept else "Left out",
        )
        best = trial if kept else best
    return best, history
