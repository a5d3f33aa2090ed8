"""What every tokenizer offers, whichever library cuts the text."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from ..errors import CrossheadError
from .characters import checked

Text = str | tuple[str, str]  # a tuple is a pair


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    segments: list[int]
    truncated: bool = False


class Batch(NamedTuple):
    """Padded tensors of (batch, tokens), in the order that heads and encoders take them."""

    ids: Tensor
    mask: Tensor
    segments: Tensor


class Pieces(NamedTuple):
    """One text's tokens, with no special ones round them."""

    ids: list[int]
    spans: list[tuple[int, int]]  # each token's place in the text, in code points


class FramePart(NamedTuple):
    """Part of the frame that a model wants round its text."""

    token: int | None  # None: the next text goes here
    segment: int = 0


class Tokenizer(ABC):
    """Holds no state between calls, so threads may share it."""

    keeps_spaces = False  # whether tokens are spelt in bytes, spaces included
    only_appends = False  # whether decoding more tokens only ever adds to the end of the text

    def __init__(
        self,
        files: Mapping[str, bytes],
        settings: Mapping[str, Any],
        single: Sequence[FramePart],
        pair: Sequence[FramePart],
    ) -> None:
        self.files = files  # as they were read, to be saved beside a model
        self.settings = settings
        self._frames = {1: single, 2: pair}

    @abstractmethod
    def split(self, text: str) -> Pieces: ...

    def target_ids(self, text: str) -> list[int]:
        """The tokens that a decoder should write for a text."""
        return self.split(text).ids

    @abstractmethod
    def decode(self, ids: Sequence[int] | Tensor) -> str:
        """The text of these tokens, without the special ones."""

    @abstractmethod
    def token_id(self, token: str) -> int | None: ...

    @abstractmethod
    def vocabulary(self) -> Mapping[str, int]: ...

    def added_tokens(self) -> Mapping[int, tuple[str, bool]]:
        """By id, each token that is never cut up, and whether it is special."""
        return {}

    def to_json(self) -> str | None:
        """The tokenizer as a tokenizer.json, if it is of that kind."""
        return None

    def in_language(self, token: int) -> Self:
        """A copy that puts this language's token before each text, and the end token after."""
        first, text, end = (FramePart(one) for one in (token, None, self.special_id("eos")))
        twin = copy.copy(self)
        twin._frames = {**self._frames, 1: [first, text, end]}
        return twin

    def encode(self, text: str, pair: str | None = None, *, limit: int | None = None) -> Tokens:
        """A text or a pair, with its special tokens. Past `limit`, the longer text is cut first."""
        texts = [self.split(checked(one)).ids for one in ([text] if pair is None else [text, pair])]
        room = sum(map(len, texts)) if limit is None else limit - self.frame_size(len(texts))
        if room < 0:
            raise CrossheadError(f"A limit of {limit} tokens leaves no room for text. Raise it.")
        counts = shares([len(ids) for ids in texts], room)
        kept = [ids[:count] for ids, count in zip(texts, counts, strict=True)]
        framed = self.frame(*kept)
        return Tokens(framed.ids, framed.segments, truncated=kept != texts)

    def frame(self, *texts: Sequence[int]) -> Tokens:
        """Put the special tokens round one text's ids, or a pair's."""
        ids: list[int] = []
        segments: list[int] = []
        waiting = iter(texts)
        for token, segment in self._frames[len(texts)]:
            part = next(waiting) if token is None else [token]
            ids += part
            segments += [segment] * len(part)
        return Tokens(ids, segments)

    def frame_size(self, texts: int) -> int:
        return len(self._frames[texts]) - texts

    def opening_size(self, *earlier: int) -> int:
        """How many tokens come before a text; for the second of a pair, give the first's length."""
        parts = self._frames[len(earlier) + 1]
        last = max(index for index, part in enumerate(parts) if part.token is None)
        return last - len(earlier) + sum(earlier)

    def unknown_characters(self, text: str, pieces: Pieces) -> list[str]:
        """Those of the text that the vocabulary lacks. One of them can cost a whole word."""
        unknown = self._unknown
        if unknown not in pieces.ids:
            return []
        lost = (text[slice(*span)] for token, span in zip(*pieces, strict=True) if token == unknown)
        return [
            one
            for one in dict.fromkeys("".join("".join(lost).split()))
            if unknown in self.split(one).ids
        ]

    @cached_property
    def _unknown(self) -> int | None:
        return self.special_id("unk")

    def __call__(self, texts: Text | list[Text], *, limit: int | None = None) -> Batch:
        """Encode and pad to `(ids, mask, segments)`. A list is a batch, and a tuple is a pair."""
        inputs: Sequence[Any] = texts if isinstance(texts, list) else [texts]
        rows = [self.encode(*parts_of(one), limit=limit) for one in inputs]
        shape = len(rows), max((len(row.ids) for row in rows), default=0)
        ids = torch.full(shape, self.special_id("pad") or 0)
        mask, segments = torch.zeros(shape, dtype=torch.bool), torch.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row.ids)] = torch.tensor(row.ids)
            mask[index, : len(row.ids)] = True
            segments[index, : len(row.ids)] = torch.tensor(row.segments)
        return Batch(ids, mask, segments)

    def special_token(self, role: str) -> str | None:
        """How the token for a role ("pad", "mask", "unk", ...) is spelled, if there is one."""
        named = self.settings.get(f"{role}_token")
        default = ("</s>", "<|endoftext|>") if role == "eos" else (f"[{role.upper()}]", f"<{role}>")
        spellings = [named["content"] if isinstance(named, dict) else named] if named else default
        return next((one for one in spellings if self.token_id(one) is not None), None)

    def special_id(self, role: str) -> int | None:
        token = self.special_token(role)
        return None if token is None else self.token_id(token)


def parts_of(text: object) -> tuple[str] | tuple[str, str]:
    if not isinstance(text, tuple):
        return (checked(text),)
    if len(text) != 2:
        raise CrossheadError(
            f"A tuple is a pair of texts, not {len(text)}. Pass a batch as a list."
        )
    return checked(text[0]), checked(text[1])


def id_list(ids: Sequence[int] | Tensor) -> list[int]:
    """Without the negative ids that mark ignored labels."""
    return [token for token in (ids.tolist() if isinstance(ids, Tensor) else ids) if token >= 0]


def shares(lengths: Sequence[int], room: int) -> list[int]:
    """How many tokens of a text, or of each of a pair, fit in the room. The longer is cut first."""
    if len(lengths) == 1:
        return [min(lengths[0], room)]
    first = min(lengths[0], max(room - lengths[1], (room + (lengths[0] > lengths[1])) // 2))
    return [first, min(lengths[1], room - first)]
