"""From a tag on each word to entities, in any of the usual schemes."""

import re
from collections.abc import Collection, Sequence

PREFIXED = re.compile(r"([BIESLU])(?:[-_](.+))?")
OUTSIDE = "O"


def marks_entities(tags: Collection[str]) -> bool:
    """Plain word tags, such as parts of speech, have neither prefixes nor an outside."""
    return OUTSIDE in tags or any(re.match(r"[BI][-_].", tag) for tag in tags)


def group(tags: Sequence[str], entities: bool) -> list[tuple[str, range]]:
    """Each entity's label and words. One may open with I-; plain tags give one for each word."""
    found: list[tuple[str, range]] = []
    unfinished = None
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            unfinished = None
            continue
        prefixed = PREFIXED.fullmatch(tag) if entities else None
        place, label = (prefixed[1], prefixed[2] or "ENTITY") if prefixed else ("I", tag)
        if place in "IEL" and label == unfinished:
            found[-1] = label, range(found[-1][1].start, index + 1)
        else:
            found.append((label, range(index, index + 1)))
        unfinished = label if entities and place in "BI" else None
    return found
