"""ONNX Runtime, with the bare tokenizer so that neither PyTorch nor transformers is loaded."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime

from benchmarks.cache import bare_tokenizer, converted_folder
from benchmarks.engines import Runner, Setting, in_sorted_batches
from benchmarks.engines.readers import FINISH
from benchmarks.machine import has_vnni
from benchmarks.workloads import Workload


def load(workload: Workload, setting: Setting) -> Runner:
    folder, tokenizer = converted_folder(workload), bare_tokenizer(workload)
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    labels = {int(index): label for index, label in config.get("id2label", {}).items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setting.threads // setting.parallel_batches
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", options, providers=["CPUExecutionProvider"]
    )
    parallel = setting.parallel_batches
    apply = ThreadPoolExecutor(parallel).map if parallel > 1 else map
    encode = tokenizer.encode_batch if workload.task == "tag" else tokenizer.encode_batch_fast

    def run(texts: list[str]) -> list[Any]:
        encodings = encode(texts)
        outputs = in_sorted_batches(
            lambda rows: session.run(None, _pad(rows))[0],
            [encoding.ids for encoding in encodings],
            setting.batch_size,
            apply,
        )
        finish = FINISH[workload.task]
        return [finish(*one, labels) for one in zip(outputs, texts, encodings, strict=True)]

    weights = "per channel" if has_vnni() else "per channel, reduced range"
    return Runner(run, f"batch {setting.batch_size}, {parallel} at once, fused, {weights}")


def _pad(rows: list[list[int]]) -> dict[str, np.ndarray]:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int32)
    ids[mask] = np.concatenate(rows)
    return {"input_ids": ids, "attention_mask": mask.astype(np.int32)}
