"""Mends the names that a tagger breaks at their punctuation.

Corpora keep "J.", "St." and "AT&T" as single words, so models never learn a tag for the marks.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .words import Word

PEOPLE = ("PER", "PERSON")
LETTER = r"[^\W\d_]"
LEADING = "St|Ste|Mt|Ft|Dr|Mr|Mrs|Ms|Prof"
TRAILING = "Jr|Sr|Inc|Corp|Co|Ltd|Bros|St|Ave|Rd|Blvd"
# These are searched for at the end of a name.
INITIAL = re.compile(rf"(?<!\w){LETTER}\.?$")
ABBREVIATION = re.compile(rf"(?i:\b(?:{TRAILING}))$|(?<!\w){LETTER}\.{LETTER}$")
# These are the whole of a name so far, and cannot be all of it.
OPENING = re.compile(rf"(?i:{LEADING})\.?|(?:{LETTER}\.\s+)*{LETTER}\.?")
GENERATION = re.compile(r",? (?i:Jr|Sr)\b")
AFTER_AMPERSAND = re.compile(r"&[A-Z]{1,3}\b")
STRAY_STOP = re.compile(r"^\.(?:\s+|$)")  # as of the "Mr." before a name
NEAR = 40  # characters of a name's end that the patterns need


class Name(NamedTuple):
    label: str
    start: int
    end: int
    scores: list[float]  # its words'


def bridge_hyphens(text: str, words: Sequence[Word], tags: list[str]) -> None:
    """Join the halves of a name such as Müller-Lüdenscheidt, if it is a person's or if they claim
    to be one entity."""
    for at in range(1, len(words) - 1):
        before, after = tags[at - 1], tags[at + 1]
        joint = text[words[at - 1].end : words[at + 1].start]
        goes_on = after.startswith("I-") or after.upper() in ("B-PER", "B-PERSON")
        if joint in ("-", "‐", "'", "’") and goes_on and before[1:] == after[1:]:
            tags[at] = tags[at + 1] = f"I{after[1:]}"


def mended(text: str, names: Iterable[Name]) -> list[Name]:
    """The names, joined across initials, abbreviations and ampersands, with their last marks."""
    joined: list[Name] = []
    for name in names:
        if joined and continues(text, joined[-1], name):
            joined[-1].scores.extend(name.scores)
            joined[-1] = joined[-1]._replace(end=name.end)
        elif rest := STRAY_STOP.sub("", text[name.start : name.end]):
            joined.append(name._replace(start=name.end - len(rest)))
    limits = [*(name.start for name in joined[1:]), len(text)]
    return [completed(text, *pair) for pair in zip(joined, limits, strict=False)]


def continues(text: str, name: Name, following: Name) -> bool:
    left = text[max(name.start, name.end - NEAR) : name.end]
    gap, right = text[name.end : following.start], text[following.start : following.end]
    if not gap and right.startswith("."):
        return bool(INITIAL.search(left) or OPENING.fullmatch(left) or ABBREVIATION.search(left))
    if gap == "&" or (not gap and "&" in (left[-1], right[0])):
        return bool(AFTER_AMPERSAND.match(text, name.end - left.endswith("&")))
    is_person = name.label.upper() in PEOPLE
    if is_person and GENERATION.fullmatch(gap + right.rstrip(".")):
        return True
    if name.label != following.label or gap.rstrip() != ("" if left.endswith(".") else "."):
        return False
    # The full stop of "Malcolm X." ends a sentence, unless the model took it for the name's.
    is_initial = bool(INITIAL.search(left)) and (left.endswith(".") or "." in left[-4:])
    return bool(OPENING.fullmatch(left)) or (is_initial and (is_person or gap in ("", ".")))


def completed(text: str, name: Name, limit: int) -> Name:
    """The name with any "Jr." or "&T" after it, and the full stop of its last abbreviation."""
    end = name.end
    ending = GENERATION if name.label.upper() in PEOPLE else AFTER_AMPERSAND
    if found := ending.match(text, end, limit):
        end = found.end()
    if text.startswith(".", end, limit) and ABBREVIATION.search(text[name.start : end][-NEAR:]):
        end += 1
    return name._replace(end=end)
