"""The options that many commands share, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Texts = Annotated[
    list[str] | None,
    Argument(metavar="TEXT", help="Or use --input, or pipe text in.", show_default=False),
]


@dataclass(frozen=True)
class Loading:
    model: Annotated[
        str | None, Option(help="A folder, or a hub name with an optional @revision.")
    ] = None
    precision: Annotated[str, Option(help="auto, float32, int8 or bfloat16.")] = "auto"
    device: Annotated[str | None, Option(help="Such as cpu or cuda.")] = None
    threads: Annotated[int | None, Option(help="By default, the cores that it may use.")] = None


@dataclass(frozen=True)
class Layout:
    column: Annotated[
        list[str] | None,
        Option(help="The text's column, by name or number. Repeat it to join columns."),
    ] = None
    pair_column: Annotated[
        str | None, Option(help="The column of a pair's second text, or of a context.")
    ] = None
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None
    encoding: Annotated[str | None, Option(help="If not UTF-8, UTF-16 or Windows-1252.")] = None
    format: Annotated[
        str | None,
        Option(help="If the extension does not say: text, csv, tsv, json, xlsx, parquet, conll."),
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="If the table's first row is misjudged.")
    ] = None


@dataclass(frozen=True)
class Files:
    input: Annotated[
        Path | None,
        Option(help="Text, CSV, TSV, JSON, JSON Lines, xlsx or Parquet.", readable=False),
    ] = None
    output: Annotated[
        Path | None, Option(help="A file to write, in the format of its extension.", readable=False)
    ] = None
    json: Annotated[bool, Option("--json", help="Write JSON Lines, one object per input.")] = False
    whole: Annotated[
        bool | None,
        Option("--whole/--lines", help="Read plain text as one input, or as one a line."),
    ] = None


@dataclass(frozen=True)
class Searching:
    beams: Annotated[int | None, Option(help="1 is greedy. By default, the model's own.")] = None
    max_new_tokens: Annotated[int | None, Option(help="The most tokens to write.")] = None
    min_new_tokens: Annotated[int | None, Option(help="The fewest.")] = None
    length_penalty: Annotated[float | None, Option(help="Higher favours longer beams.")] = None
    repetition_penalty: Annotated[float | None, Option(help="Above 1 discourages repeats.")] = None
    no_repeat_ngram_size: Annotated[
        int | None, Option(help="Never repeat a run of this many tokens.")
    ] = None


@dataclass(frozen=True)
class Schedule:
    minutes: Annotated[float | None, Option(help="Fit the whole run into this time.")] = None
    epochs: Annotated[float | None, Option(help="Passes over the examples.")] = None
    steps: Annotated[int | None, Option(help="Or updates, in all.")] = None
    batch_tokens: Annotated[int | None, Option(help="Tokens in each update.")] = None
    max_tokens: Annotated[int | None, Option(help="The longest sequence to train on.")] = None
    learning_rate: Annotated[float | None, Option(help="At its peak.")] = None
    warmup: Annotated[float | None, Option(help="The share of steps before that peak.")] = None
    weight_decay: Annotated[float | None, Option(help="AdamW's.")] = None
    dropout: Annotated[float | None, Option(help="By default, the checkpoint's own.")] = None
    label_smoothing: Annotated[float | None, Option(help="By default 0, or 0.1 from scratch.")] = (
        None
    )
    clip: Annotated[float | None, Option(help="The largest gradient norm; 0 for none.")] = None
    patience: Annotated[
        int | None, Option(help="Stop after this many checks with no gain; 0 for never.")
    ] = None
    seed: Annotated[int | None, Option(help="Decides the split, the order and dropout.")] = None
    save_every: Annotated[float | None, Option(help="Minutes between checkpoints: 5.")] = None


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options of the command itself."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)
    }
    parameters = [one for name, one in own.items() if name not in groups]
    parameters += [
        one for group in groups.values() for one in inspect.signature(group).parameters.values()
    ]

    @wraps(command)
    def flat(**given: Any) -> None:
        grouped = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **grouped)

    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {one.name: one.annotation for one in parameters}
    return flat
