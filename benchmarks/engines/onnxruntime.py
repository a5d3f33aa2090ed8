"""ONNX Runtime, with the bare tokenizer so that neither PyTorch nor transformers is loaded."""

import json

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from benchmarks.cache import converted_folder
from benchmarks.engines import Runner, Setting, in_sorted_batches
from benchmarks.machine import has_vnni
from benchmarks.workloads import Workload


def load_classifier(workload: Workload, setting: Setting) -> Runner:
    folder = converted_folder(workload)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    labels = json.loads((folder / "config.json").read_text(encoding="utf-8"))["id2label"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setting.threads
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", options, providers=["CPUExecutionProvider"]
    )

    def classify(rows: list[list[int]]) -> list[str]:
        (logits,) = session.run(None, _pad(rows))
        return [labels[str(best)] for best in logits.argmax(-1)]

    def run(texts: list[str]) -> list[str]:
        rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        return in_sorted_batches(classify, rows, setting.batch_size)

    weights = "per channel" if has_vnni() else "per channel, reduced range"
    return Runner(run, f"batch {setting.batch_size}, fused, {weights}")


def _pad(rows: list[list[int]]) -> dict[str, np.ndarray]:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int32)
    ids[mask] = np.concatenate(rows)
    return {"input_ids": ids, "attention_mask": mask.astype(np.int32)}


LOADERS = {"classify": load_classifier}
