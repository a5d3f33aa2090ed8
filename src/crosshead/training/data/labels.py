"""What a column of labels means: one class a row, several, or a number."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ...data.table import is_number
from ...errors import CrossheadError, Message, OptionError, logger, some_of
from ...evaluation.labels import as_number, is_list, parts
from .corpus import Split

Cell = str | list[str]
MOST_RATINGS = 20  # more different whole numbers are amounts, unless they count from 0 or 1
STRAY_SHARE = 0.05  # of rows with several labels, up to which they may be slips
MEANINGS = {
    "one_label": "one label a row",
    "multi_label": "several labels a row",
    "regression": "a number to predict",
}


def label_key(label: str) -> str:
    """A label without differences of case and spacing. Signs count: C, C# and C++ stay apart."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(label.casefold().split()))


def number_in(cell: Cell) -> float | None:
    try:
        return as_number(cell)
    except CrossheadError:
        return None


def problem_of(cells: Sequence[Cell], name: str) -> str:
    """Infer the problem type from the labels. Logs a choice in doubt, and raises if ambiguous."""
    if any(isinstance(cell, list) for cell in cells) or 2 * sum(map(is_list, cells)) > len(cells):
        return "multi_label" if any(len(parts(cell)) != 1 for cell in cells) else "one_label"
    kinds = set(map(str, cells))
    numbers = [number for cell in kinds if (number := number_in(cell)) is not None]
    compound = [parts(cell) for cell in kinds if len(parts(cell)) > 1]
    amounts = sorted(cell for cell in kinds if is_number(cell) and number_in(cell) is None)
    amounts = [cell for cell in amounts if re.search(r"[$€£%]|^\d+(,\d{3})+(\.\d+)?$", cell)]
    if 2 * len(amounts) > len(kinds):
        raise OptionError(
            "{}: {!r} looks like an amount. To predict it, write the numbers with no unit and no "
            "mark between thousands. To take them as labels, give {problem}.",
            *(name, amounts[0]),
        )
    alone = {label_key(cell) for cell in kinds}
    pieces = Counter(label_key(split) for cell in compound for split in cell)

    if compound and len(numbers) == len(kinds):  # 4,27 may be two classes or one number
        classes = all(piece in alone for piece in pieces) and "0" not in {p[1][0] for p in compound}
        if classes or len(kinds) <= MOST_RATINGS:
            raise unclear(name, ",".join(min(compound)), "several labels", "a decimal number")
        problem = "regression"
    elif compound and 2 * sum(piece in alone for piece in pieces) > len(pieces):
        problem = "multi_label"
    elif compound and 2 * sum(count > 1 for count in pieces.values()) > len(pieces):
        example = min(one for one in kinds if len(parts(one)) > 1)
        raise unclear(name, example, "several labels", "one")
    elif len(numbers) >= 0.9 * len(kinds):  # a stray word among numbers is then reported
        whole = all(number.is_integer() for number in numbers)
        counting = min(numbers) in (0, 1) and max(numbers) < 1.1 * len(kinds) <= len(cells) / 2
        codes = len(cells) >= 20 * len(kinds) and max(numbers) - min(numbers) > 10 * len(kinds)
        classes = whole and (len(kinds) <= min(MOST_RATINGS, len(cells) / 2) or counting or codes)
        problem = "one_label" if classes else "regression"
        if classes and len(kinds) == 2:
            return problem
    else:
        return "one_label"
    meaning = MEANINGS[problem]
    logger.info(Message("{}: taking this for {}; {problem} says otherwise.", name, meaning))
    return problem


def mention_few_with_several(split: Split, labels: Sequence[Sequence[str]]) -> None:
    """One stray row makes a file a harder problem, which the few-example methods cannot help."""
    rows = [one.number for one, own in zip(split.examples, labels, strict=True) if len(own) > 1]
    if 0 < len(rows) <= STRAY_SHARE * len(labels):
        logger.warning(
            "%s has several labels only at %s %s, but the model will therefore give any number of "
            "labels, or none. With one label in every row, it would learn better.",
            *(split.table.name, split.table.unit, some_of(rows)),
        )


def unclear(name: str, example: str, first: str, second: str) -> CrossheadError:
    return OptionError(
        "{}: {!r} may be {} or {}. Give {problem} as one of: {}.",
        *(name, example, first, second, ", ".join(MEANINGS)),
    )


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label's commonest spelling, by its `label_key`. Numbers come in order of size."""
    chosen: dict[str, str] = {}
    merged = []
    for label, _ in Counter(labels).most_common():
        tidy = label_key(label) if number_in(label) is not None else label  # 1, and not 1.0
        if chosen.setdefault(label_key(label), tidy) != label:
            merged.append(f"{label!r} as {chosen[label_key(label)]!r}")
    if merged:
        logger.info("Taking the label %s.", some_of(merged))
    ordered = sorted(chosen, key=lambda key: (number_in(key) is None, number_in(key) or 0, key))
    return {key: chosen[key] for key in ordered}
