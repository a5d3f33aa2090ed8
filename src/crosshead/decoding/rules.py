"""Which tokens may come next."""

from collections import Counter

import torch
from torch import Tensor

from .options import Ids, Options, Request


def forced_token(request: Request, tokens: Ids) -> int | None:
    options = request.options
    if len(tokens) == options.max_new_tokens - 1 and options.forced_last_token is not None:
        return options.forced_last_token
    return None if tokens else options.forced_first_token


def banned_tokens(request: Request, tokens: Ids) -> list[int]:
    options, past = request.options, request.prompt + tokens
    banned = [
        sequence[-1]
        for sequence in options.banned_sequences
        if len(sequence) == 1 or past[1 - len(sequence) :] == sequence[:-1]
    ]
    if len(tokens) < options.min_new_tokens:
        banned += options.end_tokens
    if len(tokens) == (options.forced_first_token is not None):  # the first free choice
        banned += options.banned_first_tokens
    if options.no_repeat_ngram:
        banned += completions(past, past, options.no_repeat_ngram)
    if options.no_source_ngram:
        banned += completions(past, request.source, options.no_source_ngram)
    return banned


def completions(past: Ids, text: Ids, size: int) -> list[int]:
    """Tokens that would complete, after `past`, a run of `size` that `text` already has."""
    if size == 1:
        return list(text)
    stem = past[1 - size :]
    return [
        text[end]
        for end in range(size - 1, len(text))
        if text[end - 1] == stem[-1] and text[end - size + 1 : end] == stem
    ]


def penalise_repeats(logits: Tensor, request: Request, tokens: Ids, origin: float) -> None:
    """Move the logits of tokens already seen down, by a factor of their distance from `origin`."""
    seen = torch.tensor(sorted({*request.prompt, *tokens}))
    scores, penalty = logits[seen] - origin, request.options.repetition_penalty
    logits[seen] = torch.where(scores < 0, scores * penalty, scores / penalty) + origin


def shift_logits(logits: Tensor, options: Options, tokens: Ids) -> None:
    """Apply the penalties and biases that are added to logits."""
    shifts = dict(options.token_bias)
    if options.presence_penalty or options.frequency_penalty:
        for token, count in Counter(tokens).items():
            penalty = options.presence_penalty + options.frequency_penalty * count
            shifts[token] = shifts.get(token, 0.0) - penalty
    if shifts:
        logits[list(shifts)] += logits.new_tensor(list(shifts.values()))
