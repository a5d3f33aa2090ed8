"""Moves tags from one translation of a sentence into another.

Stand-ins for tags disturb a model's grammar: round "not", they turn "must not" into "need not". So
the sentence is also translated without them, and the first translation only shows where they go.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from .placeholders import Protected, has_letters, interleave, is_tag
from .words import UNSPACED


def without_tags(sentence: Protected, stand_ins: Sequence[str]) -> str | None:
    """The hidden sentence with no tags. None if it has none, or one divides a word or a number."""
    tags = [at for at, kept in enumerate(sentence.kept) if is_tag(kept)]
    joints = (sentence.words[at][-1:] + sentence.words[at + 1][:1] for at in tags)
    if not tags or any(len(joint) == 2 and joint.isalnum() for joint in joints):
        return None
    return sentence.hide(["" if at in tags else name for at, name in enumerate(stand_ins)])


def with_tags(plain: str, tagged: str, sentence: Protected, stand_ins: Sequence[str]) -> str | None:
    """`plain`, with each tag beside the words that it is beside in `tagged`, if those are there."""
    tags = [at for at, kept in enumerate(sentence.kept) if is_tag(kept)]
    names = [stand_ins[at] for at in tags]
    parts = [one.strip(" -–") for one in re.split("|".join(map(re.escape, names)), tagged)]
    if len(parts) != len(tags) + 1:
        return None
    spans = [only_span(part, plain) for part in parts]
    places = []
    for at, (before, after) in zip(tags, pairwise(spans), strict=True):
        # The shorter side is the one that the tag is about.
        sides = [(span[1] - span[0], span[end]) for span, end in ((before, 1), (after, 0)) if span]
        if not sides:
            return None
        place = min(sides)[1]
        if sentence.words[at][-1:].isspace():
            place = len(plain) - len(plain[place:].lstrip())
        elif sentence.words[at + 1][:1].isspace():
            place = len(plain[:place].rstrip())
        places.append(place)
    pieces = [plain[start:end] for start, end in pairwise([0, *places, len(plain)])]
    is_alike = list(map(has_letters, pieces))[1:-1] == list(map(has_letters, parts))[1:-1]
    return interleave(pieces, names) if places == sorted(places) and is_alike else None


def cuts_off_a_small_word(sentence: Protected) -> bool:
    """Whether tags enclose one such as "not" or "never". Round a phrase, they seldom do harm."""
    between = zip(sentence.kept, sentence.words[1:], sentence.kept[1:], strict=False)
    return any(
        is_tag(before) and is_tag(after) and re.fullmatch(r"[^\W\d_]{1,5}", words.strip())
        for before, words, after in between
    )


def only_span(words: str, text: str) -> tuple[int, int] | None:
    """Where these whole words are in the text, if in just one place."""
    start, end = ("", "") if UNSPACED.search(words) else (r"(?<!\w)", r"(?!\w)")
    found = list(re.finditer(start + re.escape(words) + end, text, re.IGNORECASE))
    return found[0].span() if len(found) == 1 and has_letters(words) else None
