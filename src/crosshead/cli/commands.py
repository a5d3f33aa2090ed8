"""The commands and their options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Classify and translate text with published Transformer checkpoints.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Texts = Annotated[
    list[str] | None, Argument(metavar="[TEXT]...", help="Or use --input, or pipe lines in.")
]
Model = Annotated[str | None, Option(help="A folder, or a hub name with an optional @revision.")]
Input = Annotated[Path | None, Option("--input", help="A text file, one input a line.")]
Output = Annotated[Path | None, Option(help="A .txt or .jsonl file to write.")]
Encoding = Annotated[str | None, Option(help="Of the input, if not UTF-8, UTF-16 or Windows-1252.")]
Json = Annotated[bool, Option("--json", help="Write JSON Lines, one object per input.")]
Precision = Annotated[str, Option(help="auto, float32, int8 or bfloat16.")]
Device = Annotated[str | None, Option(help="Such as cpu or cuda.")]
Threads = Annotated[int | None, Option(help="By default, the cores that this process may use.")]


@app.command()
def classify(
    texts: Texts = None,
    model: Model = None,
    input_file: Input = None,
    output: Output = None,
    encoding: Encoding = None,
    as_json: Json = False,
    precision: Precision = "auto",
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Label each text. The default model tells positive from negative English."""
    from .predict import predict

    loading = {"precision": precision, "device": device, "threads": threads}
    predict("classify", model, loading, {}, texts, input_file, output, encoding, as_json)


@app.command()
def translate(
    texts: Texts = None,
    target: Annotated[str | None, Option("--to", help="A language, such as de.")] = None,
    source: Annotated[str | None, Option("--from", help="By default, English.")] = None,
    beams: Annotated[int | None, Option(help="1 is greedy. By default, the model's own.")] = None,
    max_new_tokens: Annotated[int | None, Option(help="The most tokens to write.")] = None,
    model: Model = None,
    input_file: Input = None,
    output: Output = None,
    encoding: Encoding = None,
    as_json: Json = False,
    precision: Precision = "auto",
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Translate each text."""
    from .predict import predict

    loading = {
        "precision": precision,
        "device": device,
        "threads": threads,
        "source": source,
        "target": target,
    }
    options = {"beams": beams, "max_new_tokens": max_new_tokens}
    predict("translate", model, loading, options, texts, input_file, output, encoding, as_json)
