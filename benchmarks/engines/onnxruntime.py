"""ONNX Runtime, with the bare tokenizer so that neither PyTorch nor transformers is loaded."""

import onnxruntime

from benchmarks.cache import converted_folder
from benchmarks.engines import Runner, Setting
from benchmarks.engines.readers import reader
from benchmarks.machine import has_vnni
from benchmarks.workloads import Workload


def load(workload: Workload, setting: Setting) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setting.threads // setting.parallel_batches
    path = converted_folder(workload, "onnxruntime") / "model.onnx"
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    run = reader(workload, "onnxruntime", setting, lambda batch: session.run(None, batch)[0])
    weights = "per channel" if has_vnni() else "per channel, reduced range"
    return Runner(run, f"batch {setting.batch_size}, {setting.parallel_batches} at once, {weights}")
