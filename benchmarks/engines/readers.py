"""From texts to an encoder's inputs, and on to results, for engines that leave that to users."""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from tokenizers import Encoding

from benchmarks.cache import bare_tokenizer, converted_folder
from benchmarks.engines import Setting, in_sorted_batches
from benchmarks.workloads import Workload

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


def reader(
    workload: Workload, peer: str, setting: Setting, infer: Callable[[dict[str, np.ndarray]], Any]
) -> Callable[[list[str]], list[Any]]:
    """Texts in, results out, around a function from a padded batch to the model's output."""
    tokenizer = bare_tokenizer(workload, peer)
    config = json.loads((converted_folder(workload, peer) / "config.json").read_bytes())
    labels = {int(index): label for index, label in config.get("id2label", {}).items()}
    parallel = setting.parallel_batches
    apply = ThreadPoolExecutor(parallel).map if parallel > 1 else map
    encode = tokenizer.encode_batch if workload.task == "tag" else tokenizer.encode_batch_fast

    def run(texts: list[str]) -> list[Any]:
        encodings = encode(texts)
        outputs = in_sorted_batches(
            lambda rows: infer(padded(rows)),
            [encoding.ids for encoding in encodings],
            setting.batch_size,
            apply,
        )
        finish = FINISH[workload.task]
        return [finish(*one, labels) for one in zip(outputs, texts, encodings, strict=True)]

    return run


def padded(rows: list[list[int]]) -> dict[str, np.ndarray]:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int32)
    ids[mask] = np.concatenate(rows)
    return {"input_ids": ids, "attention_mask": mask.astype(np.int32)}
