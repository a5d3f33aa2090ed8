"""Tells labels that doccano joined, as in billing#delivery, from a label that has a # in it."""

import re
from collections.abc import Iterable

from ..data.exports import DOCCANO, tool_of
from ..data.table import Table
from ..errors import Message, logger

JOINT = re.compile(r"(?<=\S)#(?=[^\s#,;|/+)])")  # the last of a run, as in C##F#
HASHTAG_JOINT = re.compile(r"(?<=[^\s#])#(?=#)")


def joined_parts(cell: str) -> list[str]:
    """The labels in a cell, if # joins them."""
    return (HASHTAG_JOINT if cell.startswith("#") else JOINT).split(cell)


def are_joined(cells: Iterable[str], table: Table, problem: str | None) -> bool:
    """Whether # joins the labels of this column. In FOOD#PRICE and FOOD#QUALITY it does not: the
    parts never stand alone, and keep their places."""
    kinds = {cell.strip() for cell in cells if not cell.lstrip().startswith(("[", "{"))}
    compound = sorted(parts for parts in map(joined_parts, kinds) if len(parts) > 1)
    if not compound or problem in ("one_label", "regression"):
        return False
    pieces = {piece for parts in compound for piece in parts}
    alone = 2 * len(pieces & kinds) >= len(pieces)
    moving = not {parts[0] for parts in compound}.isdisjoint(parts[-1] for parts in compound)
    separated = any(re.search("[,;|]", cell) for cell in kinds)
    told = problem == "multi_label" or tool_of(table) == DOCCANO
    joined = alone or (not separated and (moving or told))
    if problem is None:
        meaning = "several labels" if joined else "one label"
        example = "#".join(compound[0])
        logger.info(
            Message(
                "{}: taking {!r} for {}; in training, {problem} says otherwise.",
                *(table.name, example, meaning),
            )
        )
    return joined
