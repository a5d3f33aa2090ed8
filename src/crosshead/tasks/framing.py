"""Cuts token ids into the windows that a model reads. Prediction and training both go by it."""

from collections.abc import Iterator, Sequence

from ..declarations.answer import LONGEST_ANSWER
from ..nn import Config
from ..text.tokenizer import Tokenizer, Tokens
from ..text.windows import Window, windows
from .notes import Notes

# Tokens read at once by a model whose positions have no limit, unless its tokenizer states more.
DEFAULT_LIMIT = 512
HIGHEST_LIMIT = 8192
# Taggers are trained on sentences, and miss more names in a window of 512 tokens than in this one.
TAG_WINDOW = 128
# What nearly all answering models were trained on; later positions are less reliable.
ANSWER_WINDOW = 384

Placed = tuple[Tokens, Window, int]  # the last is what to add to a token's index in the text


def reading_limit(config: Config, tokenizer: Tokenizer) -> int:
    stated = tokenizer.settings.get("model_max_length")
    stated = stated if isinstance(stated, int) and 8 < stated <= HIGHEST_LIMIT else None
    if config.positions == "relative":
        return stated or DEFAULT_LIMIT
    return min(stated or config.max_positions, config.max_positions)


def filled(tokenizer: Tokenizer, tokens: Tokens) -> Tokens:
    """The tokens, or one end token if there are none, since a model needs at least one."""
    return tokens if tokens.ids else Tokens([tokenizer.special_id("eos") or 0], [0])


def text_windows(
    tokenizer: Tokenizer, limit: int, texts: Sequence[list[int]], notes: Notes
) -> Iterator[Tokens]:
    """Slide over the longer text, beside the whole of the other where that leaves room."""
    texts, room = list(texts), limit - tokenizer.frame_size(len(texts))
    longer = max(range(len(texts)), key=lambda index: len(texts[index]))
    if len(texts) == 2:
        other = texts[1 - longer]
        most = max(room * 3 // 4, room - len(texts[longer]))
        notes.cut(len(other), most, "the shorter text of the pair")
        texts[1 - longer] = other[:most]
        room -= len(texts[1 - longer])
    for read, _ in windows(len(texts[longer]), room):
        part = texts[longer][read.start : read.stop]
        yield filled(tokenizer, tokenizer.frame(*texts[:longer], part, *texts[longer + 1 :]))


def tag_windows(tokenizer: Tokenizer, limit: int, ids: list[int]) -> Iterator[Placed]:
    room, opening = limit - tokenizer.frame_size(1), tokenizer.opening_size()
    for window in windows(len(ids), room if len(ids) <= room else min(room, TAG_WINDOW)):
        read = window.read
        yield tokenizer.frame(ids[read.start : read.stop]), window, opening - read.start


def question_windows(
    tokenizer: Tokenizer, limit: int, question: list[int], ids: list[int], notes: Notes
) -> Iterator[Placed]:
    room = min(limit, ANSWER_WINDOW) - tokenizer.frame_size(2)
    most = max(room // 2, room - len(ids))
    notes.cut(len(question), most, "the question")
    question = question[:most]
    opening = tokenizer.opening_size(len(question))
    for window in windows(len(ids), room - len(question), LONGEST_ANSWER):
        read = window.read
        yield tokenizer.frame(question, ids[read.start : read.stop]), window, opening - read.start
