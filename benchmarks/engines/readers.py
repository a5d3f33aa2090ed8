"""From an encoder's outputs to results, for the engines that leave that to their users."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from tokenizers import Encoding

Labels = Mapping[int, str]


def label(logits: np.ndarray, text: str, encoding: Encoding, labels: Labels) -> str:
    return labels[int(logits.argmax())]


def entities(logits: np.ndarray, text: str, encoding: Encoding, labels: Labels) -> list[Any]:
    """Each word that its first token tags: its label, where it starts, and its text."""
    words: dict[int, list[Any]] = {}
    tags = logits.argmax(-1).tolist()
    for word, tag, (start, end) in zip(encoding.word_ids, tags, encoding.offsets, strict=False):
        if word is not None:
            words.setdefault(word, [labels[tag], start, end])[2] = end
    return [(tag[2:], start, text[start:end]) for tag, start, end in words.values() if tag != "O"]


def vector(states: np.ndarray, text: str, encoding: Encoding, labels: Labels) -> list[float]:
    mean = states[: len(encoding)].mean(axis=0)
    return (mean / np.linalg.norm(mean)).tolist()


FINISH: dict[str, Callable[[np.ndarray, str, Encoding, Labels], Any]] = {
    "classify": label,
    "tag": entities,
    "embed": vector,
}
