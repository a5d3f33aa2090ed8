"""`translate`, where a document goes in and the same kind of document comes out."""

import os
import time
from collections.abc import Iterator
from typing import Any

import crosshead

from ..data.draft import Draft
from ..data.output import output_format
from ..data.text_file import STANDARD_INPUT
from ..data.writers import ERROR
from ..declarations.generation import Generation
from ..documents.document import Document
from ..documents.formats import DOCX, MESSAGES, Format, format_of
from ..documents.json_shape import shape_of
from ..errors import CrossheadError, Message, logger, some_of
from .bulk_run import duration
from .groups import Item
from .journal import Journal, can_resume


def document_format(files: dict[str, Any]) -> Format | None:
    """The format to give back. None if the input is no document, or the flags ask for rows."""
    path, output = files["input"] or STANDARD_INPUT, files["output"]
    suffix = output.suffix.lower() if output else ""
    for_tables = (files[name] for name in ("column", "pair_column", "sheet", "header"))
    if files["json"] or files["whole"] is False or any(x not in (None, []) for x in for_tables):
        return None
    if os.path.isdir(path):
        return None
    format = format_of(path, files["format"])
    if format and format.is_binary:  # any other output takes its text
        return format if suffix in format.suffixes or (format, suffix) == (DOCX, ".pdf") else None
    is_json = not files["format"] and path.suffix.lower() == ".json" and os.path.isfile(path)
    if is_json and suffix in ("", ".json"):
        shape = shape_of(path, files["encoding"])
        if shape == "either" and suffix:
            logger.info(
                Message("{} is read as a table. For its own keys, say {format:'messages'}.", path)
            )
        format = MESSAGES if shape == "messages" else None
    if format == MESSAGES and suffix == ".json":
        return format
    return format if format and output_format(output, "translate", False, False) == "text" else None


def translate(format: Format, files: dict[str, Any], options: dict[str, Any]) -> None:
    """Translate the document. It is read and checked before the model is loaded."""
    from ..tasks.translate_document import prepare, translate_into

    path, output, began = files["input"] or STANDARD_INPUT, files["output"], time.monotonic()
    document = prepare(path, output, format, files["encoding"], options.get("target"))
    is_resumable, draft = can_resume(files), Draft(output) if output else None
    try:
        model = crosshead.load(task="translate", **options)
        journal = Journal(draft, model, files) if draft and is_resumable else None
        translator = InBulk(model, journal, files["on_error"] == "skip", document)
        result = translate_into(translator, document, draft, {})
        if journal:
            journal.finish()
    except OSError as error:
        if not draft:
            raise
        raise CrossheadError(f"{error.strerror or error}, while writing {output}.") from error
    finally:
        if draft:
            draft.discard()
    for warning in result.warnings:
        logger.warning("%s", warning)
    if result.needs_review:
        logger.info("%s: review %s.", document.name, some_of(result.needs_review, 50))
    if output:
        done = f"{result.passages:,} passages in {duration(time.monotonic() - began)}"
        summary = f"{done}, {len(result.warnings) or 'no'} warnings. The output is in {output}."
        logger.info("%s", summary, extra={"is_last": True})


class InBulk:
    """A translator whose results go through a journal. A passage that is skipped stays as it is."""

    def __init__(
        self, model: Any, journal: Journal | None, skips: bool, document: Document
    ) -> None:
        self.defaults, self._document = model.defaults, document
        self._model, self._journal, self._skips = model, journal, skips

    def iterate(self, texts: list[str]) -> Iterator[Generation]:
        from .bulk import Bulk

        name, passages = self._document.name, self._document.passages
        places = [f"{name}, {passage.place}" for passage in passages if passage.has_prose]
        items = map(Item, texts, places, texts)
        bulk = Bulk(self._model, self._journal, self._skips, len(texts))
        for item, fields in bulk.results(items):
            if error := fields.get(ERROR):
                why = error.removeprefix(f"{item.place}: ")
                fields = {"text": item.given, "needs_review": True, "warnings": [why]}
            yield Generation(**fields)
