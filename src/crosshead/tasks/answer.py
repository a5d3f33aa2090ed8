"""Answers a question with a span of a context of any length."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import islice
from typing import Any, Unpack, overload

import numpy
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from ..declarations.answer import ANSWER, Answer, AnswerOptions, Span
from ..errors import CrossheadError
from ..nn import Packed, SpanExtractor
from ..text.answer_spans import whole_span
from ..text.characters import Composed, is_blank
from ..text.tokenizer import parts_of
from ..text.words import Word, words_of
from .encoder_task import (
    EncoderInput,
    EncoderTask,
    Numbers,
    by_unit,
    numbers,
    softmax,
    wanted_rows,
)
from .framing import question_windows
from .inputs import column_of, plain_input
from .notes import EMPTY, Notes
from .plans import Plan

BARE_QUESTION = re.compile(r"(?i)(?:who|where|when|how (?:much|many|long|old|far|often)) ?\??")

Texts = str | list[str]
Pair = tuple[str, str]  # a question and its context
unanswered = partial(Answer, answer=None, start=None, end=None)


class Answerer(EncoderTask[Answer]):
    """The `answer` task. An input is a question with its context."""

    declaration, head = ANSWER, SpanExtractor
    model: SpanExtractor

    @overload  # type: ignore[override]
    def __call__(
        self,
        inputs: str | Pair = ...,
        context: str = ...,
        *,
        question: str = ...,
        **options: Unpack[AnswerOptions],
    ) -> Answer: ...
    @overload
    def __call__(
        self,
        inputs: Texts | Iterable[Pair] = ...,
        context: Texts = ...,
        *,
        question: Texts = ...,
        **options: Unpack[AnswerOptions],
    ) -> list[Answer]: ...
    def __call__(
        self, inputs: Any = None, context: Any = None, *, question: Any = None, **options: Any
    ) -> Any:
        """Answer a `question` from a `context`. Either may be a list, or give pairs of the two."""
        if question is None and context is None:
            return super().__call__(inputs, **options)
        if inputs is not None and question is not None:
            raise CrossheadError("The question was given twice. Pass it first, or as question=.")
        questions, context = map(as_list, (inputs if question is None else question, context))
        lists = [one for one in (questions, context) if isinstance(one, list)]
        if not lists:
            return super().__call__((questions, context), **options)
        if len(lists[0]) != len(lists[-1]):
            raise CrossheadError(
                f"There are {len(lists[0])} questions and {len(lists[1])} contexts. "
                "Give one context, or one for each question."
            )
        count = len(lists[0])
        both = (one if isinstance(one, list) else [one] * count for one in (questions, context))
        return super().__call__(list(zip(*both, strict=True)), **options)

    def _planner(self, **options: Unpack[AnswerOptions]) -> Callable[[Pair], Plan[Answer]]:
        return partial(self._plan, options)

    def _plan(self, options: Mapping[str, Any], pair: Pair) -> Plan[Answer]:
        if not isinstance(pair, tuple) or None in pair:
            raise CrossheadError("A question needs a context. Pass both question= and context=.")
        if any(map(is_blank, parts_of(pair))):
            return unanswered(score=0.0, candidates=[], warnings=[EMPTY])
        notes, composed = Notes(), Composed(pair[1])
        question, context = self.tokenize(Composed(pair[0]).text, notes).ids, composed.text
        ids, spans = self.tokenize(context, notes)
        words = words_of(context, spans)
        if not question or not words:
            return unanswered(score=0.0, candidates=[], **notes.fields())

        placed = question_windows(self.tokenizer, self.max_tokens, question, ids, notes)
        # Models point at the first token to say that a window holds no answer.
        outputs = yield [
            EncoderInput(tokens, [0, *(at + shift for at in window.owned)])
            for tokens, window, shift in placed
        ]

        nothing = min((output[:1] for output in outputs), key=numpy.sum)
        logits = numpy.concatenate([nothing, *(output[1:] for output in outputs)])
        starts, ends = softmax(logits[:, 0].copy()), softmax(logits[:, 1].copy())
        ranked = best_spans(context, words, starts[1:], ends[1:], options["max_answer_tokens"])
        found = []
        for span in islice(ranked, options["top_k"]):
            start, end = composed.given_offset(span.start), composed.given_offset(span.end)
            found.append(Span(pair[1][start:end], start, end, span.score))
        best, no_answer = found[0], float(starts[0] * ends[0])
        # Models learn "no answer" from whole questions, and so decline a bare "How much?". There,
        # a span serves if it outweighs all the others together.
        is_bare = BARE_QUESTION.fullmatch(pair[0].strip())
        stands_out = is_bare and 2 * best.score > starts[1:].sum() * ends[1:].sum()
        stands_out = stands_out and any(map(str.isalnum, best.answer))
        declines = no_answer > best.score and not stands_out
        if options["allow_no_answer"] and self.tokenizer.opening_size() and declines:
            return unanswered(score=no_answer, candidates=found, **notes.fields())
        return Answer(**vars(best), candidates=found, **notes.fields())

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Numbers]:
        logits = torch.stack(self.model(ids, layout, segments), dim=-1)
        return by_unit(numbers(logits[wanted_rows(layout, units)]), units)


def best_spans(
    context: str, words: Sequence[Word], starts: Numbers, ends: Numbers, longest: int
) -> Iterator[Span]:
    """Yield answer spans, best first, of whole words and numbers, without overlaps or repeats."""
    firsts = [word.token for word in words]
    # Rows are first tokens and columns lengths; what cannot be chosen is negative.
    probs = starts[:, None] * sliding_window_view(numpy.pad(ends, (0, longest - 1)), longest)
    for length in range(1, longest):
        probs[-length:, length] = -1
    probs[: firsts[0]] = -1
    seen: dict[str, tuple[int, int]] = {}
    for _ in range(1000):  # a text that only repeats itself has no more to offer
        start, length = divmod(int(probs.argmax()), longest)
        score = float(probs[start, length])
        if score < 0:
            return
        first, last = (bisect_right(firsts, token) - 1 for token in (start, start + length))
        begin, stop = firsts[first], firsts[last + 1] if last + 1 < len(firsts) else len(starts)
        probs[begin:stop] = -1
        for back in range(1, min(longest, begin + 1)):
            probs[begin - back, back:] = -1
        begin, stop = whole_span(context, words[first].start, words[last].end)
        text = context[begin:stop]
        overlaps = any(left < stop and begin < right for left, right in seen.values())
        if not seen or (text not in seen and not overlaps and any(map(str.isalnum, text))):
            seen[text] = begin, stop
            yield Span(text, begin, stop, score)


def as_list(given: Any) -> Any:
    """A column as a list, and anything else as it is."""
    is_column = isinstance(given, Sized) and not isinstance(given, str | bytes | tuple | dict | set)
    return list(map(plain_input, column_of(given))) if is_column else given
