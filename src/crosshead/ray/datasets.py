"""`crosshead.ray.predict`: a dataset in, and the same with its results out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import ray.data

from ..data.arrow_columns import with_results
from ..data.column_names import TaskInputs, plain
from ..data.writers import ERROR, free_names, shown
from ..declarations import ANY_TASK_OPTION
from ..declarations.declaration import Declaration
from ..declarations.result_schema import result_schema
from ..declarations.shared import ErrorOptions, RuntimeOptions
from ..errors import CrossheadError, OptionError, OptionName, some_of
from ..options import File, Option, documented, take_options
from ..tasks.generation_task import GenerationTask
from ..tasks.group_runner import GroupRunner
from ..tasks.inputs import plain_input
from .actors import ActorModel

WRITING_ROWS, READING_ROWS = 64, 512  # of a block: a few seconds of work
SPARE_CPUS = 2  # for the steps that read and write


class DatasetOptions(ErrorOptions, total=False):
    column: Annotated[str | None, Option("The inputs' column. By default text, or the only one.")]
    pair_column: Annotated[str | None, Option("The column of a pair's second text, or a context.")]
    actors: Annotated[
        int | None, Option("The most actors. By default, as many as fit.", limits=(1, 10**6))
    ]


class PredictOptions(DatasetOptions, RuntimeOptions): ...


@documented(PredictOptions, ANY_TASK_OPTION, more=True)
def predict(
    dataset: ray.data.Dataset, task: str | None = None, model: File | None = None, **options: Any
) -> ray.data.Dataset:
    """Give the dataset with a `predicted_…` column for each field of the task's results.

    Like any step of Ray Data, it runs when the result is read or written.

    dataset: A `ray.data.Dataset`.
    task: Such as "classify". By default, the one that the checkpoint is for.
    model: A hub name, or a folder that every node has. By default, the task's own.

    `threads` is the number of CPUs that each actor asks Ray for, by default 1.
    """
    if not isinstance(dataset, ray.data.Dataset):
        raise CrossheadError(f"Give a ray.data.Dataset, not {type(dataset).__name__}.")
    own = take_options(DatasetOptions, options)
    loaded = ActorModel(task, {**options, "model": model})
    step = AddResults(
        *(loaded.task.declaration, loaded.task.defaults),
        *(own["column"], own["pair_column"], own["on_error"] == "skip"),
    )
    if known := dataset.columns(fetch_if_missing=False):
        step.columns_among(known)
    # A block is what an actor takes at once and what a lost node loses, and may be a whole file.
    rows = WRITING_ROWS if isinstance(loaded.task, GenerationTask) else READING_ROWS
    blocks = dataset.repartition(target_num_rows_per_block=rows)
    return loaded.apply(blocks, step, own["actors"], SPARE_CPUS, batch_size=None)


@dataclass
class AddResults:
    """What an actor does with each batch."""

    task: Declaration
    options: Mapping[str, Any]
    column: str | None
    pair_column: str | None
    skips: bool

    def __call__(self, runner: GroupRunner, batch: Any) -> Any:
        cells = [batch[name].to_pylist() for name in self.columns_among(batch.column_names)]
        inputs = [plain_input(row if len(row) > 1 else row[0]) for row in zip(*cells, strict=True)]
        results: list[dict[str, object]] = []
        for given, outcome in zip(inputs, runner.run(inputs), strict=True):
            if isinstance(outcome, CrossheadError):
                if not self.skips:
                    raise OptionError(
                        "The row with {!r:.60}: {} {on_error:'skip'} goes on past such rows.",
                        *(given, outcome),
                    )
                results.append({ERROR: str(outcome)})
                continue
            first = given[0] if isinstance(given, tuple) else given
            is_empty = first is None or (isinstance(first, str) and not first.strip())
            fields = self.task.columns(outcome, self.options) if self.task.columns else outcome
            results.append({name: shown(fields, name, is_empty) for name in fields})
        schema = result_schema(self.task, self.options, self.skips)
        return with_results(batch, results, schema, free_names(batch.column_names, schema.names))

    def columns_among(self, names: Sequence[str]) -> list[str]:
        """The input's column, and any second one. Only names decide, so all batches agree."""
        wanted: TaskInputs = self.task.inputs
        if self.pair_column and not (wanted.pairs or wanted.context):
            raise OptionError("Here the task reads one text a row. Leave out {pair_column}.")
        pair = []
        if self.pair_column or wanted.context:
            pair = [chosen(names, self.pair_column, "context", "pair_column")]
        others = [name for name in names if name not in pair]
        return [
            chosen(others, self.column, "question" if wanted.context else "text", "column"),
            *pair,
        ]


def chosen(names: Sequence[str], given: str | None, usual: str, option: str) -> str:
    """The column that was given, in any letter case; or else the usual one, or the only one."""
    alike = [name for name in names if plain(name) == plain(given or usual)]
    found = [given] if given in names else alike or ([] if given else names)
    if len(found) != 1:
        raise OptionError(
            "The dataset has no column {!r}. Choose one with {}: {}.",
            *(given or usual, OptionName(option), some_of(names, 30)),
        )
    return str(found[0])
