"""`translate`, where a document goes in and the same kind of document comes out."""

import os
from typing import Any

import crosshead

from ..data.output import output_format
from ..data.text_file import STANDARD_INPUT
from ..documents.formats import DOCX, MESSAGES, Format, format_of
from ..documents.json_shape import shape_of
from ..errors import Message, logger, some_of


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

    path, output = files["input"] or STANDARD_INPUT, files["output"]
    document = prepare(path, output, format, files["encoding"], options.get("target"))
    result = translate_into(crosshead.load(task="translate", **options), document, output, {})
    for warning in result.warnings:
        logger.warning("%s", warning)
    if result.needs_review:
        logger.info("%s: review %s.", document.name, some_of(result.needs_review, 50))
