"""`crosshead.review`: a user's table back, with the rows that deserve a look."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import torch

from ...checkpoints.checkpoint import Checkpoint
from ...data.output import table_output
from ...data.table import Row
from ...declarations.review import ReviewedRow, ReviewOptions
from ...errors import CrossheadError, OptionError, logger
from ...evaluation.examples import Example, open_examples
from ...evaluation.trained_columns import trained_columns
from ...nn import SequenceClassifier
from ...options import File, check_options, documented, take_options
from ...runtime.settings import Runtime
from ...text.characters import is_blank
from ..data.corpus import Split, check_count, read_unlabelled, texts_of, usable
from ..few_examples.heads import HeadFitter
from ..few_examples.texts import label_names, labelled_texts, sample_of
from ..initial_model.heads import pools_by_mean
from ..linear_probe.features import check_size, extract, headless
from ..objectives.classify import Classifying
from ..publishing.result import body_began_as
from ..run.settings import settings_of
from .judges import held_out_logits
from .verdicts import as_read, judged, suggested

FOLDS = 10
COLUMNS = ("suspicion", "suggested_label", "reason", "label_next")


@documented(ReviewOptions)
def review(
    data: File, output: File | None = None, **options: Unpack[ReviewOptions]
) -> list[ReviewedRow]:
    """Look for wrong labels in a classifier's data, and for the rows most worth labelling next.

    Returns a `ReviewedRow` for each row in order, and then for those chosen from `unlabelled`.

    data: A table of texts with labels. Rows with no label count as unlabelled.
    output: Where to write the table back, with a column for each finding.
    """
    for name, path in {"data": data, "output": output or data}.items():
        if not isinstance(path, str | os.PathLike):
            raise CrossheadError(f"{name} must be a path, not {path!r:.60}.")
    chosen = take_options(ReviewOptions, check_options("review", ReviewOptions, options))
    settings = settings_of({**chosen, "balance": True})
    pile_path = chosen["unlabelled"] and Path(chosen["unlabelled"])
    writing = (
        table_output(Path(output), "review", [Path(data), pile_path]) if output else nullcontext()
    )
    with writing as write:
        trained = trained_columns(chosen["model"], "classify")
        table, spec, read = open_examples("classify", Path(data), settings, trained)
        rows = list(table.rows)
        table.rows = iter(rows)
        examples = list(read(table, spec))
        has_text = [not any(map(is_blank, texts_of(one))) for one in examples]
        done = [at for at, one in enumerate(examples) if has_text[at] and one.expected is not None]
        waiting = [at for at, one in enumerate(examples) if has_text[at] and one.expected is None]
        labelled = usable(table, (examples[at] for at in done), "classify", spec.chosen)
        check_count(labelled)
        objective = Classifying(settings)
        objective.prepare(labelled, None)
        if objective.problem == "regression":
            raise OptionError(
                "review is for labels, not numbers. To take these as labels, give {problem}."
            )

        pool = [as_read(labelled, examples[at]) for at in waiting]
        if pile_path:
            pile = read_unlabelled(
                pile_path, replace(labelled, examples=examples), chosen["encoding"]
            )
            pool += (as_read(pile, one) for one in sample_of(objective, pile).examples)
        verdicts, pool = examine(objective, labelled, pool, chosen)

        reviewed = [as_read(labelled, one) for one in examples]
        for at, verdict in zip([*done, *waiting], [*verdicts, *pool], strict=False):
            reviewed[at] = verdict
        added = [one for one in pool[len(waiting) :] if one.label_next]
        reviewed += sorted(added, key=lambda one: one.label_next or 0)
        if write:
            write_back(write, labelled, rows, reviewed)
    return reviewed


def examine(
    objective: Classifying, labelled: Split, pool: list[ReviewedRow], chosen: Mapping[str, Any]
) -> tuple[list[ReviewedRow], list[ReviewedRow]]:
    """The verdicts on the labelled examples, and the pool of unlabelled rows with suggestions."""
    runtime = Runtime(chosen["precision"], chosen["device"], chosen["threads"])
    checkpoint = unbiased(Checkpoint(chosen["model"] or objective.default_model))
    objective.attach(checkpoint, checkpoint.tokenizer(), runtime.device)
    objective.engine, mean = runtime.engine, pools_by_mean(checkpoint)
    with runtime.lock(), torch.enable_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(chosen["seed"])
        with torch.device("meta"):
            body = checkpoint.family.build(checkpoint.config)
            shape = SequenceClassifier(body, objective.labels, pooling="mean" if mean else None)
        units = objective.all_units(labelled)
        check_size(shape, units)
        extractor = headless(checkpoint, shape, runtime)
        features = torch.cat(list(extract(extractor, objective, units)))
        texts = labelled_texts(objective, labelled, units, features, FOLDS)
        waiting = replace(labelled, examples=[Example(one.number, one.text, []) for one in pool])
        for more in (label_names(objective, labelled), waiting):
            if more and more.examples:
                texts.extend(objective, extractor, more, math.inf)
        by_direction = mean and objective.problem == "one_label"
        logits = held_out_logits(HeadFitter(objective, True, by_direction), texts)
    own, others = logits.split([len(texts.labelled), len(pool)])
    verdicts = judged(objective, labelled, own, texts.targets[texts.labelled])
    features = texts.features[texts.unlabelled]
    return verdicts, suggested(objective, pool, others, features, chosen["label_next"])


def unbiased(checkpoint: Checkpoint) -> Checkpoint:
    """A body that has not learned the labels: for one that `train` changed, the one it began as."""
    if not (start := body_began_as(checkpoint)):
        return checkpoint
    if "/" not in start:
        raise OptionError(
            "{} has learned its rows' labels, and cannot judge them. Give the {model} that it "
            "began from ({}), or none.",
            *(checkpoint.name, start),
        )
    logger.info("%s has learned its rows' labels, so %s judges them.", checkpoint.name, start)
    return unbiased(Checkpoint(start))


def write_back(
    write: Callable[..., None], split: Split, rows: list[Row], reviewed: Sequence[ReviewedRow]
) -> None:
    """Write the rows, and after them a row for each further text."""
    table, columns = split.table, split.columns
    names = [columns.columns[0], *filter(None, [columns.pair_column])]
    table.last_number = rows[-1].number
    for number, one in enumerate(reviewed[len(rows) :], start=rows[-1].number + 1):
        parts = one.text if isinstance(one.text, tuple) else (one.text,)
        rows.append(
            Row(number, dict.fromkeys(table.columns) | dict(zip(names, parts, strict=False)))
        )
    table.added_prefix = ""
    findings = ({name: getattr(one, name) for name in COLUMNS} for one in reviewed)
    write(table, ((row, own, False) for row, own in zip(rows, findings, strict=True)), lambda _: ())
