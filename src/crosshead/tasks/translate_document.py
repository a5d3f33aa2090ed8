"""Translates a document's prose with a loaded translator, and writes the same document back."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..data.draft import Draft, refuse_to_overwrite
from ..documents.document import Document
from ..documents.formats import (
    FORMATS,
    HTML,
    MARKDOWN,
    MESSAGES,
    XML,
    Format,
    format_of,
    open_document,
)
from ..errors import CrossheadError, InputError, OptionError
from ..options import File


class Translates(Protocol):
    """What is needed of a translator."""

    defaults: dict[str, Any]

    @property
    def iterate(self) -> Callable[..., Iterable[Any]]: ...


@dataclass(frozen=True)
class TranslatedDocument:
    """The result of translating a document.

    passages: How many paragraphs, messages or runs of cues were given to the model.
    needs_review: The places of the doubtful ones, such as "line 12".
    warnings: Each begins with its file and place.
    """

    passages: int
    needs_review: list[str]
    warnings: list[str]


def translate_document(
    translator: Translates,
    input: File,
    output: File,
    *,
    format: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> TranslatedDocument:
    """Translate the file `input` into the file `output`. `options` are the translator's."""
    source = Path(input)
    is_json = not format and source.suffix.lower() == ".json"
    if not (found := MESSAGES if is_json else format_of(source, format)):
        names = ", ".join(one.name for one in FORMATS if one.document)
        raise OptionError("{} is not a document. Give {format} as one of: {}.", source, names)
    target = options.get("target") or translator.defaults.get("target")
    document = prepare(source, Path(output), found, encoding, target)
    return translate_into(translator, document, Path(output), options)


def prepare(
    input: Path, output: Path | None, format: Format, encoding: str | None, target: str | None
) -> Document:
    """Do all that needs no model: read the document, and check that the output can be written."""
    refuse_to_overwrite(input, output)
    other = format_of(output) if output else None
    # These are text, which may be saved under any name.
    is_free = format in (MARKDOWN, HTML, XML) and other and not other.is_binary
    if output and other and other != format and not is_free:
        raise CrossheadError(
            f"A translation keeps its document's format, which is {format.name}, not {other.name}. "
            f"Name the output {output.with_suffix(input.suffix or format.suffixes[0])}."
        )
    document = open_document(input, format, encoding)
    document.set_language(target)
    if output:
        Draft(output).discard()
    return document


def translate_into(
    translator: Translates, document: Document, output: Path | Draft | None, options: dict[str, Any]
) -> TranslatedDocument:
    """Translate a prepared document, and write it to `output` or else to standard output."""
    prose = [passage for passage in document.passages if passage.has_prose]
    try:
        results = translator.iterate([passage.text for passage in prose], **options)
        for passage, result in zip(prose, results, strict=True):
            passage.warnings += result.warnings
            passage.needs_review |= result.needs_review
            passage.accept(result.text)
    except InputError as error:
        raise error.problem.at(f"{document.name}, {prose[error.index].place}") from error
    write(document.write(), output)
    warnings = (
        f"{document.name}, {passage.place}: {warning}"
        for passage in document.passages
        for warning in passage.warnings
    )
    doubtful = (passage.place for passage in document.passages if passage.needs_review)
    return TranslatedDocument(len(prose), *(list(dict.fromkeys(x)) for x in (doubtful, warnings)))


def write(content: bytes, output: Path | Draft | None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    draft = output if isinstance(output, Draft) else Draft(output)
    try:
        draft.path.write_bytes(content)
        draft.finish()
    except OSError as error:
        raise CrossheadError(f"{error.strerror or error}, while writing {draft.output}.") from error
    finally:
        if draft is not output:
            draft.discard()
