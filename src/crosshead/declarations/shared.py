"""The options that say how a model runs and how a file is read. Many functions share them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict

from ..options import File, Option

if TYPE_CHECKING:
    from torch import device as Device
else:
    Device = object

MAX_THREADS = 1024
PRECISIONS = ("auto", "float32", "int8", "int4", "bfloat16")
ColumnNames = str | int | Sequence[str | int]


class ModelOptions(TypedDict, total=False):
    model: Annotated[File | None, Option("A folder, or a hub name with an optional @revision.")]


class PrecisionOptions(TypedDict, total=False):
    precision: Annotated[
        str | None,
        Option(
            "auto is int8 on a CPU, and bfloat16 on CUDA. int4 is smaller, and less faithful.",
            "auto",
            choices=PRECISIONS,
        ),
    ]


class DeviceOptions(TypedDict, total=False):
    device: Annotated[str | Device | None, Option("Such as cpu. By default, CUDA if there is one.")]
    threads: Annotated[
        int | None, Option("By default, all the cores that it may use.", limits=(1, MAX_THREADS))
    ]


class RuntimeOptions(PrecisionOptions, DeviceOptions): ...


class TableOptions(TypedDict, total=False):
    column: Annotated[
        ColumnNames | None, Option("The text's column, by name or number. Several are joined.")
    ]
    pair_column: Annotated[str | None, Option("The column of a pair's second text, or a context.")]
    sheet: Annotated[str | None, Option("A workbook's sheet, by name or number.")]
    encoding: Annotated[str | None, Option("If not UTF-8, UTF-16 or Windows-1252.")]
    format: Annotated[
        str | None,
        Option(
            "If the extension does not say: text, csv, tsv, json, xlsx, parquet, conll, fasttext; "
            "or for a document po, srt, vtt, markdown, html, xml, messages, docx, pdf."
        ),
    ]
    header: Annotated[bool | None, Option("Whether the first row is a header, if it is misjudged.")]


class PlainTextOptions(TypedDict, total=False):
    whole: Annotated[
        bool | None, Option("Read plain text as one text, not one a line.", flag="--whole/--lines")
    ]


class ErrorOptions(TypedDict, total=False):
    on_error: Annotated[
        str | None,
        Option(
            "skip puts a bad row's error in its place. By default, stop.", choices=("stop", "skip")
        ),
    ]


class ThresholdOptions(TypedDict, total=False):
    wanted_precision: Annotated[
        float | None,
        Option("Find the min_score that gives this precision, such as 95.", limits=(0.01, 100)),
    ]


class ReportOptions(ThresholdOptions, total=False):
    output: Annotated[File | None, Option("A table to write: each row, with its prediction.")]


class ExampleOptions(TableOptions, total=False):
    target_file: Annotated[File | None, Option("A file of the right outputs, line for line.")]
    label_column: Annotated[
        ColumnNames | None,
        Option("The column of the right answers, or a 0/1 column for each label."),
    ]
