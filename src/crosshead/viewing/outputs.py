"""Adds what a model writes to a view's subject: its own output, or one that it is to follow."""

from typing import Any

from ..decoding import Request
from ..errors import CrossheadError
from ..nn import EncoderDecoder
from ..tasks.chat import Chat
from ..tasks.extract import Extractor
from ..tasks.generate import Generator
from ..tasks.generation_task import GenerationTask
from ..tasks.translate import Translator
from .roles import conversation_of
from .subject import CONTINUATION, Run, Subject, check_length, limited, search

NO_WORDS = "The text has no words for the model to read."


def add_output(
    subject: Subject,
    task: GenerationTask[Any],
    given: Any,
    written: str | None,
    options: dict[str, Any],
    longest: int,
) -> None:
    chosen, seq2seq = task.resolve(options), isinstance(task.model.body, EncoderDecoder)
    if isinstance(task, Generator) and not chosen.keys() & {"top_k", "top_p", "seed", "beams"}:
        chosen.setdefault("temperature", 0)  # so that the same text gives the same page
    if not seq2seq and not isinstance(task, Extractor):
        chosen.setdefault("max_new_tokens", CONTINUATION)
    requests: list[Request] = list(next(task.planner(chosen)(given), []))
    if not requests:
        raise CrossheadError(NO_WORDS)
    if len(requests) > 1:
        check_length(task.max_tokens + 1, task.max_tokens)
    request = requests[0]
    run = Run(list(request.source or request.prompt), prompt=list(request.prompt))
    check_length(len(run.ids), task.max_tokens)
    if request.source:  # any instruction stands between the opening tokens and the text
        tokenizer, count = task.tokenizer, len(task.tokenizer.split(subject.texts[0]).ids)
        end = len(run.ids) - tokenizer.frame_size(1) + tokenizer.opening_size()
        run.own = range(max(end - count, 0), end)
    if isinstance(task, Chat):
        subject.turns, run.roles = conversation_of(task, given, chosen, run.prompt)
    if written is None:
        run.written = search(task.model, task.runtime, request, subject, longest)
        is_cut = (
            len(run.written) == CONTINUATION and run.written[-1] not in request.options.end_tokens
        )
        if isinstance(task, Chat) and is_cut and "max_new_tokens" not in task.resolve(options):
            subject.warnings.append(
                f"The reply stops at {CONTINUATION} tokens. Raise max_new_tokens for more."
            )
    else:
        run.written = list(request.options.around(task.tokenizer.target_ids(written), seq2seq))
        check_length(len(run.decoder_ids), task.max_tokens)
    subject.runs = [run]


def add_translation(
    subject: Subject, task: Translator, written: str | None, options: dict[str, Any], longest: int
) -> None:
    """Translate as `translate` does, and keep each pass whose output it used."""
    plan, outputs = task.passes(subject.texts[0], options, written), None
    with task.predicting():
        try:
            while True:
                requests = [limited(one, longest) for one in plan.send(outputs)]  # type: ignore[arg-type]
                found = dict(task.run(requests))
                outputs = [found[at] for at in range(len(requests))]
        except StopIteration as finished:
            result, passes = finished.value
    if not passes:
        raise CrossheadError(NO_WORDS)
    subject.written = result.text
    subject.warnings = list(dict.fromkeys([*subject.warnings, *result.warnings]))
    for source, output, translation, is_framed, kept in passes:
        request = source.request
        run = Run(list(request.source), None, list(request.prompt), list(output.tokens), kept=kept)
        run.own = range(source.first, source.first + len(source.spans))
        run.translation = translation if is_framed else None
        check_length(max(len(run.ids), len(run.decoder_ids)), task.max_tokens)
        subject.runs.append(run)
