"""The `view` command."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..data.draft import Draft, refuse_to_overwrite
from ..declarations.generation import LanguageOptions, SearchOptions
from ..declarations.shared import DeviceOptions
from ..documents.rows import read_text
from ..errors import CrossheadError, logger
from .flags import with_flags


@with_flags(LanguageOptions, SearchOptions, DeviceOptions)
def view(
    text: Annotated[str | None, Argument(metavar="TEXT", help="Or use --input.")] = None,
    pair: Annotated[
        str | None, Argument(metavar="SECOND", help="The other text of a pair.")
    ] = None,
    input: Annotated[Path | None, Option(help="A file that holds the text.")] = None,
    output: Annotated[
        Path, Option(help="A page (.html), a figure (.png, .svg, .pdf) or arrays (.npz).")
    ] = Path("attention.html"),
    model: Annotated[str | None, Option(help="A folder or a hub name. By default, BERT.")] = None,
    task: Annotated[
        str | None, Option(help="If the model can do several, such as summarize.")
    ] = None,
    written: Annotated[str | None, Option(help="Follow this output, not the model's own.")] = None,
    attention: Annotated[
        str | None, Option(help="For a figure: encoder, decoder or cross.")
    ] = None,
    layers: Annotated[str | None, Option(help="Only these, counted from 0, as in 0,5-7.")] = None,
    heads: Annotated[str | None, Option(help="Likewise.")] = None,
    max_tokens: Annotated[int | None, Option(help="Read only this much of the text.")] = None,
    alignments: Annotated[
        bool, Option("--alignments", help="Also print the source word of each written word.")
    ] = False,
    **options: Any,
) -> None:
    """Show what a model attends to, as a page that needs no network, or as a figure."""
    if (text is None) == (input is None):
        raise CrossheadError("Give the text as an argument or with --input, and not both.")
    refuse_to_overwrite(input, output)
    text = read_text(input, None) if input else text
    chosen = {"layers": numbers("--layers", layers), "heads": numbers("--heads", heads)}
    Draft(output).discard()  # what cannot be written is found before the model is loaded

    from ..viewing.alignment import method_of
    from ..viewing.result import FIGURES, format_of
    from ..viewing.view import view as watch

    is_figure = format_of(output) in FIGURES
    options |= chosen | {"written": written, "max_tokens": max_tokens, "task": task}
    options["explain"] = format_of(output).startswith(".htm")
    seen = watch(model, text if pair is None else (text, pair), **options)
    for warning in seen.warnings:
        logger.warning("%s", warning)
    pairs = seen.alignments() if alignments else []
    seen.save(output, attention, heads=chosen["heads"] if is_figure else None)
    if alignments:
        logger.info(
            "Each line has %s; the written word; and the share.",
            method_of(*(x and sorted(set(x)) for x in chosen.values())),
        )
    for one in pairs:
        print(f"{one.source}\t{one.target}\t{one.weight:.2f}")
    logger.info("Wrote %s.", output)


def numbers(option: str, given: str | None) -> list[int] | None:
    if given is None:
        return None
    spans = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", one.strip()) for one in given.split(",")]
    found = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(found) < len(spans) or not all(found):
        raise CrossheadError(f"{option} takes numbers and ranges, as in 0,5-7, not {given!r}.")
    return [number for span in found for number in span]
