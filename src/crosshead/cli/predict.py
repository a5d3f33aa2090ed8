"""What every prediction command does: read inputs, run a task, write results."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import crosshead

from ..data.draft import drafted
from ..data.text_file import STANDARD_INPUT, name_of, read_lines, unended
from ..errors import CrossheadError, InputError

logger = logging.getLogger("crosshead")


def predict(
    name: str,
    model: str | None,
    loading: dict[str, Any],
    options: dict[str, Any],
    texts: list[str] | None,
    path: Path | None,
    output: Path | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    if (texts and path) or not (texts or path or not sys.stdin.isatty()):
        raise CrossheadError("Give the text in one way: as arguments, with --input, or in a pipe.")
    path = path or STANDARD_INPUT
    inputs: Iterator[str] = iter(texts) if texts else map(unended, read_lines(path, encoding))
    inputs = chain([next(inputs)], inputs)
    place = "Text" if texts else f"{name_of(path)}, line"
    as_json = as_json or (output is not None and output.suffix.lower() == ".jsonl")
    with ExitStack() as stack:
        stream = sys.stdout
        if output:
            stream = stack.enter_context(
                stack.enter_context(drafted(output)).open("w", encoding="utf-8")
            )
        try:
            results = crosshead.load(model, name, **loading).stream(inputs, **options)
            for index, result in enumerate(results):
                for warning in result.warnings:
                    logger.warning("%s %d: %s", place, index + 1, warning)
                plain = (
                    result.text if name == "translate" else f"{result.label}\t{result.score:.4f}"
                )
                print(
                    json.dumps(asdict(result), ensure_ascii=False) if as_json else plain,
                    file=stream,
                )
        except InputError as error:
            raise CrossheadError(f"{place} {error.index + 1}: {error.problem}") from error
