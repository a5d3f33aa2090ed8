"""Decides what to mask in a text, and puts labels in its place."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from .identifiers import identifiers
from .names import PEOPLE, Name
from .words import UNSPACED

# In a script without spaces, each character stands for a word.
WORD = re.compile(rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})[^\W_])+")
LONGEST_NAME = 8  # words, of one whose other mentions are looked for
JOINT = re.compile(r"[\s.&'’_‐-]{0,3}")
NO_NAMES = {"jr", "sr", "mr", "mrs", "ms", "dr", "the", "of", "and", "van", "von", "de", "la"}


def to_mask(text: str, names: Sequence[Name], is_common: Callable[[str], bool]) -> list[Name]:
    """The identifiers, the names and the names' other mentions, in order and with no overlaps.

    `is_common` says whether a word in small letters is likelier an ordinary word than a name.
    """
    patterns = (Name(label, start, end, [1.0]) for start, end, label in identifiers(text))
    taken, kept = bytearray(len(text)), []
    for name in chain(patterns, names, mentions(text, names, is_common)):
        # Of one that overlaps a surer one, the rest must still be masked.
        for free in re.finditer(b"\0+", taken[name.start : name.end]):
            start, end = name.start + free.start(), name.start + free.end()
            part = text[start:end]
            if len(part) == name.end - name.start or any(map(str.isalnum, part)):
                start, end = end - len(part.lstrip()), start + len(part.rstrip())
                kept.append(name._replace(start=start, end=end))
                taken[start:end] = b"\1" * (end - start)
    return sorted(kept, key=lambda name: name.start)


def mentions(text: str, names: Sequence[Name], is_common: Callable[[str], bool]) -> Iterator[Name]:
    """Each place of a name, or of a part of a person's. A model may find one and miss the next."""
    known: dict[tuple[str, ...], Name] = {}
    written: set[str] = set()
    for name in names:
        parts = WORD.findall(text[name.start : name.end])
        alone = [[part] for part in parts] if name.label.upper() in PEOPLE else []
        for own in (parts, *alone):
            key = tuple(map(str.casefold, own))
            if len("".join(key)) > 1 and not NO_NAMES.issuperset(key):
                known.setdefault(key, name)
                written.update(own)
    firsts = {key[0] for key in known}
    words, reached = list(WORD.finditer(text)), 0
    for at, first in enumerate(words):
        if first.start() < reached or first[0].casefold() not in firsts:
            continue
        run = [first]
        for word in words[at + 1 : at + LONGEST_NAME]:
            if not JOINT.fullmatch(text, run[-1].end(), word.start()):
                break
            run.append(word)
        # "Will" is masked after "Will Smith", and "will" is not.
        is_plain = first[0].islower() and first[0] not in written and is_common(first[0])
        for count in range(len(run), int(is_plain), -1):
            if found := known.get(tuple(word[0].casefold() for word in run[:count])):
                reached = run[count - 1].end()
                yield found._replace(start=first.start(), end=reached)
                break


def masked(text: str, spans: Sequence[tuple[str, int, int]]) -> str:
    """The text with each span's label in its place. The spans are in order."""
    parts: list[str] = []
    reached = 0
    for label, start, end in spans:
        parts += text[reached:start], f"[{label}]"
        reached = end
    return "".join([*parts, text[reached:]])
