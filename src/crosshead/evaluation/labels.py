"""Matches the labels in a user's file with a model's own."""

import re
from collections.abc import Sequence

from ..data.column_names import plain
from ..data.fasttext import PREFIX
from ..data.table import is_number
from ..errors import CrossheadError, OptionError, logger, some_of
from .joined_labels import joined_parts

ITEM = r"""'([^']*+)'|"([^"]*+)"|(-?\d++)"""
WRITTEN_LIST = re.compile(rf"\[\s*+(?:(?:{ITEM})[\s,]*+)*+\]")
DECIMAL = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class LabelMatcher:
    """Matches labels by name, in any letter case. A number is a label's index, unless the labels
    begin with numbers of their own, as "1 star" does."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        leading = {found[0]: label for label in labels if (found := re.match(r"-?\d+\b", label))}
        self.indices = {} if leading else {str(index): label for index, label in enumerate(labels)}
        self.known = leading if len(leading) == len(labels) else dict(self.indices)
        self.known |= {key(label): label for label in labels} | {label: label for label in labels}
        self.new: dict[str, str] = {}  # labels that were met and that the model lacks, by `key`
        self.has_matched, self.has_indices = False, not leading

    def one(self, written: object, or_new: bool = False) -> str:
        """The model's label. With `or_new`, one that it lacks is returned as first written."""
        if isinstance(written, list) and (len(written) == 1 or "#".join(written) in self.known):
            written = "#".join(written)
        found = self.known.get(str(written)) or self.known.get(key(str(written)))
        # A number past the model's own shows that the file counts its labels in another way.
        miscounted = self.has_indices and is_number(str(written))
        if found is None and or_new and isinstance(written, str) and not miscounted:
            return self.new.setdefault(key(written), written)
        if found is None:
            raise OptionError(
                "the label {!r} is none of the model's: {}. Use those names or their numbers from "
                "0, or another {label_column} or {model}.",
                *(written, some_of(self.labels, 12)),
            )
        self.has_matched = True
        if key(str(written)) in self.indices:
            meanings = (f"{index} as {label}" for index, label in self.indices.items())
            logger.info("Taking the label %s.", some_of(meanings))
            self.indices = {}  # said once
        return found

    def several(self, written: str | list[str], or_new: bool = False) -> list[str]:
        if isinstance(written, str):
            whole = key(written) in self.known
            written = [written] if whole else parts(written)
        labels = (part for label in written for part in self._divided(label))
        return [self.one(label, or_new) for label in labels if label.strip()]

    def _divided(self, label: str) -> list[str]:
        """The labels that doccano joined, which the model's own tell from a label with a #."""
        pieces = joined_parts(label)
        known = key(label) not in self.known and any(key(piece) in self.known for piece in pieces)
        return pieces if known else [label]


def is_list(cell: str | list[str]) -> bool:
    """Whether a cell is a list, or a list's text as JSON, Python or NumPy writes it."""
    return isinstance(cell, list) or bool(WRITTEN_LIST.fullmatch(cell))


def parts(cell: str | list[str]) -> list[str]:
    """The labels in a cell that may hold several."""
    if isinstance(cell, list):
        listed = cell
    elif is_list(cell):
        listed = ["".join(found) for found in re.findall(ITEM, cell)]
    else:
        listed = [part.strip(" '\"") for part in re.split(r"[,;|]", cell.strip("[]"))]
    return [part.strip() for part in listed if part.strip()]


def key(label: str) -> str:
    label = label.removeprefix(PREFIX)
    return re.sub(r"\.0+$", "", label.strip()) if is_number(label) else plain(label)


def as_number(written: object) -> float:
    if not isinstance(written, str) or not DECIMAL.fullmatch(written):
        raise OptionError(
            "{!r} is not a number. Mend it, or choose another {label_column}.", written
        )
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", written):
        raise CrossheadError(
            f"the comma in {written} may mark decimals or thousands. Write it without."
        )
    return float(written.replace(",", "."))
