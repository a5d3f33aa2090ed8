"""Label Studio's full JSON export, as a row for each task and a column for each control."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..errors import logger
from .label_cells import chosen_in
from .table import Row

Record = dict[str, Any]
SPAN_FIELDS = ("start", "end", "text", "labels")


def is_task(record: Record) -> bool:
    """Whether a record is a task: its `data`, with annotations that each have a `result`."""
    given = record.get("annotations", record.get("completions"))
    if not isinstance(record.get("data"), dict) or not isinstance(given, list) or "text" in record:
        return False
    return all(isinstance(one, dict) and "result" in one for one in given)


def finished(task: Record) -> list[Record]:
    """The annotations that count. Drafts and predictions are stored apart from them."""
    given = task.get("annotations") or task.get("completions") or []
    kept = [one for one in given if not one.get("was_cancelled") and not one.get("skipped")]
    return [one for one in kept if one.get("ground_truth")] or kept


def answers(annotation: Record) -> Record:
    """What an annotation says, by the name of each control."""
    found: Record = {}
    results = annotation["result"]
    for result in results if isinstance(results, list) else ():
        if not isinstance(result, dict) or not isinstance(value := result.get("value"), dict):
            continue
        name = str(result.get("from_name", "label"))
        if "labels" in value:
            span = {field: value[field] for field in SPAN_FIELDS if field in value}
            earlier = found.get(name)
            found[name] = [*earlier, span] if isinstance(earlier, list) else [span]
        elif labels := chosen_in(value):
            found[name] = labels
    return found


def controls_of(tasks: Iterable[Record]) -> tuple[str, ...]:
    """The names of the controls that annotators have used."""
    annotations = (one for task in tasks if is_task(task) for one in finished(task))
    return tuple(dict.fromkeys(name for one in annotations for name in answers(one)))


def majority(votes: Sequence[Any]) -> Any:
    """The commonest answer, in whatever order its parts are, or None at a tie."""
    keys = [repr(sorted(map(repr, vote)) if isinstance(vote, list) else vote) for vote in votes]
    (best, most), *others = Counter(keys).most_common(2)
    return None if others and others[0][1] == most else votes[keys.index(best)]


def flattened(rows: Iterable[Row], controls: Sequence[str], name: str, unit: str) -> Iterator[Row]:
    """Each task in the layout of JSON-MIN, with its annotators' answers settled by a vote."""
    ties = []
    for row in rows:
        if not is_task(task := row.cells):
            yield row
            continue
        annotations = finished(task)
        given = list(map(answers, annotations))
        used = dict.fromkeys(control for one in given for control in one)
        settled = {control: majority([one.get(control, []) for one in given]) for control in used}
        ties += [row.number] * (None in settled.values())
        # An imported field may share a control's name, and is no annotator's answer.
        data = {f"data.{key}" if key in controls else key: one for key, one in task["data"].items()}
        first = annotations[0] if annotations else {"id": None}
        own = {"annotation_id": first.get("id", row.number), "lead_time": first.get("lead_time")}
        yield Row(row.number, {"id": task.get("id"), **data, **settled, **own})
    if ties:
        logger.warning(
            "%s: the annotators are evenly split on %d of the tasks, the first at %s %d, so those "
            "answers are left out. Add an annotation, or mark one as ground truth.",
            *(name, len(ties), unit, ties[0]),
        )
