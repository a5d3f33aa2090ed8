"""Recognises a labelling tool's export by the columns that the tool adds."""

from .column_names import plain
from .table import Row, Table, as_text

DOCCANO, LABEL_STUDIO, PRODIGY = "doccano", "Label Studio", "Prodigy"
BOOKKEEPING = {
    DOCCANO: {"id", "comments", "meta", "user", "annotation approver", "relations"},
    LABEL_STUDIO: {
        *("id", "annotator", "annotation id", "created at", "updated at", "lead time"),
        "agreement",
    },
    PRODIGY: {
        *("answer", "input hash", "task hash", "view id", "session id", "annotator id"),
        *("timestamp", "is binary", "options", "config", "meta", "tokens", "score", "priority"),
    },
}
VERDICTS = {"accept", "reject", "ignore"}


def tool_of(table: Table) -> str | None:
    """The tool that exported the table, if its columns show that."""
    columns = set(table.columns)
    if "annotation_id" in columns and not columns.isdisjoint(("annotator", "lead_time")):
        return LABEL_STUDIO
    judged = not columns.isdisjoint(("label", "accept", "spans"))
    if judged and (verdicts := set(table.sampled("answer"))) and verdicts <= VERDICTS:
        return PRODIGY
    if "_task_hash" in columns:
        return PRODIGY
    labelled = not columns.isdisjoint(("label", "labels", "cats", "entities", "annotations"))
    has_text = "text" in columns
    own = not columns.isdisjoint(("Comments", "annotation_approver") if has_text else ("data",))
    return DOCCANO if "id" in columns and labelled and own else None


def bookkeeping(table: Table) -> list[str]:
    """The columns of an export that hold neither texts nor labels."""
    names = BOOKKEEPING.get(tool_of(table) or "", set())
    return [column for column in table.columns if plain(column) in names]


def is_finished(tool: str | None, row: Row) -> bool | None:
    """Whether someone has finished labelling the row, or None where the export does not say."""
    if tool == LABEL_STUDIO:
        return bool(as_text(row.cells.get("annotation_id")).strip())
    if tool == PRODIGY and "answer" in row.cells:
        return as_text(row.cells["answer"]).strip() == "accept"
    return None
