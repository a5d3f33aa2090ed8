"""Shares the translation of a sentence back among the lines or cues that it was spread over."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise

from ..text.placeholders import PLACEHOLDERS
from ..text.words import UNSPACED

TAG_PAIR = re.compile(r"<(\d+)>.{0,500}?</\1>")
CUT = re.compile(rf"(?<=\S) |(?<=[，、。！？])(?=\w)|(?<={UNSPACED.pattern})(?={UNSPACED.pattern})")
PAUSES = tuple(",;:.!?，、。！？")
PAUSE_WORTH = 6  # how many characters further off a cut may be, if it follows a pause


def shared(translation: str, lengths: Sequence[int]) -> list[str]:
    """Cut a text between words, into parts in about the proportion of `lengths`.

    Placeholders and pairs of tags stay whole. If there are too few words, the last parts are empty.
    """
    whole = (one.span() for kept in (PLACEHOLDERS, TAG_PAIR) for one in kept.finditer(translation))
    within = {at for start, end in whole for at in range(start + 1, end)}
    places = [one.start() for one in CUT.finditer(translation) if one.start() not in within]
    scale = (len(translation) + 1) / (sum(lengths) + len(lengths))
    cuts, first = [0], 0
    for done, total in enumerate(accumulate(length + 1 for length in lengths[:-1]), start=1):
        if first == len(places):
            break
        ideal = total * scale - 1
        last = max(len(places) - (len(lengths) - done), first)  # leaves a word for each later part
        nearest = min(max(bisect_left(places, ideal), first), last)
        _, best = min(
            (abs(places[at] - ideal) - PAUSE_WORTH * (translation[places[at] - 1] in PAUSES), at)
            for at in range(max(nearest - 2, first), min(nearest + 2, last) + 1)
        )
        cuts.append(places[best])
        first = best + 1
    parts = [translation[start:end].strip() for start, end in pairwise([*cuts, len(translation)])]
    return parts + [""] * (len(lengths) - len(parts))
