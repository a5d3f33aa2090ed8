"""Tells from cross-attention whether a decoder wrote what its source says.

One that invents stops looking at the source's words, and looks at the prefix and the end token.
How much a faithful one looks at them differs between models, so each is measured against itself.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from ..decoding import Options, Output, Request
from ..text import faults
from ..text.sentences import Span
from .notes import Notes
from .plans import Plan

# Any model, for any language, writes these by looking at them.
PROBES = ("Anna Weber, Oslo, 1987", "Maria Rossi, Toronto, 2004.", "Peter Novak (1953), Lima 48")
PROBE_TOKENS = 16
AMPLE = 0.6  # no model is expected to give more, so most texts need no probe
SINK_TOKENS = 2  # the frame draws as much attention as this many words, which tells in a short text

DOUBTFUL, INVENTED = 0.7, 0.5  # as parts of the share that is expected

CLAUSE = re.compile(r"[^,;:()–—.!?，；。]+")
STRETCH_WORDS = 6
SHORT, HALVED = 0.88, 0.56  # a translation's length, as a part of its source's
SKIPPED = 0.3  # of the attention that the sentence's better-read tokens get

Place = tuple[str, int, Sequence[Span]]  # a Source's fields, but for its request


class Source(NamedTuple):
    """A request, and where the text is among the tokens of its prefix and frame."""

    request: Request
    text: str
    first: int  # the index of the text's first token
    spans: Sequence[Span]  # of its tokens

    def attention(self, output: Output) -> Sequence[float]:
        return output.source_attention[self.first : self.first + len(self.spans)]

    def grounding(self, output: Output) -> float:
        """The share of attention that went to the text's own tokens."""
        total = sum(output.source_attention)
        return min(sum(self.attention(output)) / total, 1.0) if total and self.spans else 1.0

    def skipped(self, output: Output, translation: str) -> str | None:
        """Words that the decoder hardly looked at, where its output is short as well.

        Attention alone would mistake an idiom, such as "as a result", for a gap.
        """
        length = faults.relative_length(self.text, translation)
        if length >= 1 or len(self.spans) < STRETCH_WORDS:
            return None
        weights, ends = self.attention(output), [end for _, end in self.spans]
        usual = sorted(weights)[len(weights) * 3 // 4] or 1.0

        words = list(faults.WORD.finditer(self.text, 0, ends[-1]))
        own = (weights[slice(*(bisect_right(ends, at) for at in word.span()))] for word in words)
        totals = [0.0, *accumulate(sum(one) / len(one) / usual if one else 1.0 for one in own)]
        stretches = [(at, at + STRETCH_WORDS) for at in range(len(words) - STRETCH_WORDS + 1)]
        starts = [word.start() for word in words]
        for clause in CLAUSE.finditer(self.text) if length < SHORT else ():
            first, end = (bisect_left(starts, at) for at in clause.span())
            stretches += [(first, end)] if end - first > 1 else []
        if not stretches:
            return None
        coverage, first, end = min(((totals[b] - totals[a]) / (b - a), a, b) for a, b in stretches)
        halved = length < HALVED and len(words) > STRETCH_WORDS
        if halved or coverage < (SKIPPED if length < SHORT else SKIPPED / 2):
            return self.text[starts[first] : words[end - 1].end()]
        return None


def watched(request: Request, place: Place) -> Source:
    """A source whose output will tell what the decoder looked at."""
    return Source(replace(request, reports_attention=True), *place)


class Baseline:
    """The grounding that one model shows, in one direction, when it is faithful."""

    def __init__(
        self,
        source_of: Callable[[str, Notes], Source],
        shares: dict[object, float],
        direction: object,
    ) -> None:
        """`shares` keeps each direction's from one call to the next."""
        self._source_of, self._shares, self._direction = source_of, shares, direction
        self._probes: list[Source] = []

    def compare(self, source: Source, output: Output) -> Plan[float]:
        """An output's grounding as a part of what is expected, or `DOUBTFUL` at least if ample."""
        tokens = len(source.spans)
        share = source.grounding(output) * (tokens + SINK_TOKENS) / max(tokens, 1)
        if share >= DOUBTFUL * AMPLE:
            return max(share / AMPLE, DOUBTFUL)
        if (usual := self._shares.get(self._direction)) is None:
            self._probes = self._probes or [probe(self._source_of(one, Notes())) for one in PROBES]
            outputs = yield [one.request for one in self._probes]
            usual = fmean(map(Source.grounding, self._probes, outputs))
            self._shares[self._direction] = usual
        return share / min(usual, AMPLE) if usual else 1.0


def probe(source: Source) -> Source:
    """The same source with a short, greedy search, whatever the call asked for."""
    asked = source.request.options
    short = Options(
        max_new_tokens=PROBE_TOKENS,
        end_tokens=asked.end_tokens,
        forced_first_token=asked.forced_first_token,
        banned_sequences=asked.banned_sequences,
    )
    return source._replace(request=replace(source.request, options=short))
