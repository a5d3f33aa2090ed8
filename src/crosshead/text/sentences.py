"""Cuts text into lines, sentences and pieces of bounded length, losing no character."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import sentencex

if TYPE_CHECKING:  # it imports PyTorch, which the readers of documents do without
    from .tokenizer import Tokenizer

Span = tuple[int, int]
LINE_BREAKS = re.compile(r"[\n\r\v\f\x85\u2028\u2029]+")


def sentence_spans(text: str, language: str, whole: Sequence[Span] = ()) -> Iterator[Span]:
    """Spans that cover the text, ending at line breaks and sentences but never inside `whole`."""
    # The splitter must not see the full stops in a URL, nor miss one that a tag follows.
    disguised = list(text)
    for start, end in whole:
        disguised[start:end] = (" " if text[start] == "<" else "X") * (end - start)
    plain = "".join(disguised)
    lines = [0, *(found.end() for found in LINE_BREAKS.finditer(plain)), len(text)]
    cuts = set(lines)
    for start, end in pairwise(lines):
        at = start
        for sentence in sentencex.segment(language, plain[start:end]):
            if sentence.strip() and (found := plain.find(sentence.strip(), at, end)) >= 0:
                at = found + len(sentence.strip())
                cuts.add(at)
    return pairwise(sorted(cuts))


def short_spans(
    text: str, tokenizer: "Tokenizer", most: int, whole: Sequence[Span] = ()
) -> Iterator[Span]:
    """Cover one endless sentence with spans of at most `most` tokens, cut at the best places."""
    starts = [start for start, _ in tokenizer.split(text).spans]
    cuts, token = [0], 0
    while len(starts) - token > most:
        choices = range(token + max(most // 2, 1), token + most + 1)
        token = max(choices, key=lambda at: (cut_quality(text, starts[at], whole), at))
        cuts.append(starts[token])
    return pairwise(sorted({*(outside(cut, whole) for cut in cuts), len(text)}))


def cut_quality(text: str, at: int, whole: Sequence[Span]) -> int:
    if outside(at, whole) != at:
        return -1
    around = text[max(at - 2, 0) : at + 1]
    return 2 if re.search(r"[,;:.!?]\s|[，；。、].$", around) else bool(re.search(r"\s.?$", around))


def outside(at: int, whole: Sequence[Span]) -> int:
    """`at`, or the end of the span that it falls within."""
    before = bisect_right(whole, (at, 0))
    return max(at, whole[before - 1][1]) if before else at


def overlaps(spans: Sequence[Span], start: int, end: int) -> bool:
    """Whether a stretch shares a character with any of these spans, which are in order."""
    before = bisect_right(spans, (end, 0))
    return before > 0 and spans[before - 1][1] > start


def passages(text: str, tokenizer: "Tokenizer", most: int) -> list[str]:
    """The text of each of `passage_spans` that has any."""
    each = (text[start:end].strip() for start, end in passage_spans(text, tokenizer, most))
    return list(filter(None, each))


def passage_spans(text: str, tokenizer: "Tokenizer", most: int) -> list[Span]:
    """Runs of whole sentences, of about equal length and at most `most` tokens."""
    parts = [
        (start + begin, start + stop)
        for start, end in sentence_spans(text, "en")
        for begin, stop in short_spans(text[start:end], tokenizer, most)
    ]
    totals = list(accumulate((len(tokenizer.split(text[a:b]).ids) for a, b in parts), initial=0))
    found, first = [], 0
    while first < len(parts):
        left = totals[-1] - totals[first]
        share = left / max(-(-left // most), 1)
        furthest = bisect_right(totals, totals[first] + most) - 1
        last = max(min(bisect_right(totals, totals[first] + share), furthest), first + 1)
        found.append((parts[first][0], parts[last - 1][1]))
        first = last
    return found
