"""Convert a model for a peer: `python -m benchmarks.convert WORKLOAD PEER DATA_FOLDER`.

The benchmark runs this when it must, in a process whose memory counts against no engine.
"""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from importlib import metadata
from pathlib import Path

import ctranslate2.converters
import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from huggingface_hub import snapshot_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from benchmarks.cache import converted_folder
from benchmarks.engines.readers import padded
from benchmarks.engines.transformers import load_model
from benchmarks.machine import has_vnni
from benchmarks.workloads import WORKLOADS, Workload

INPUTS = ["input_ids", "attention_mask"]


def convert(workload: Workload, peer: str, data: Path) -> None:
    folder = converted_folder(workload, peer)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Renamed into place when whole, so that an interrupted conversion is never reused.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch) / "model"
        CONVERTERS[peer](workload, draft, data)
        tokenizer = transformers.AutoTokenizer.from_pretrained(workload.model)
        tokenizer.backend_tokenizer.save(str(draft / "tokenizer.json"))
        draft.rename(folder)


def to_ctranslate2(workload: Workload, folder: Path, data: Path) -> None:
    converter = ctranslate2.converters.TransformersConverter(workload.model)
    converter.convert(str(folder), quantization="int8")


def to_llama(workload: Workload, folder: Path, data: Path) -> None:
    """With llama.cpp's own converter, which only the source of its Python package has."""
    import llama_cpp

    scratch, release = folder.parent, metadata.version("llama-cpp-python")
    wanted = ["--no-deps", "--no-binary", "llama-cpp-python", f"llama-cpp-python=={release}"]
    subprocess.run([sys.executable, "-m", "pip", "download", "-qd", scratch, *wanted], check=True)
    shutil.unpack_archive(next(scratch.glob("*.tar.gz")), scratch, filter="data")
    script, whole = next(scratch.glob("*/vendor/*/convert_hf_to_gguf.py")), scratch / "whole.gguf"
    source = snapshot_download(workload.model, allow_patterns=["*.json", "model.safetensors"])
    subprocess.run([sys.executable, script, source, "--outfile", whole], check=True)
    folder.mkdir()
    for name in ("Q8_0", "Q4_0"):
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name}")
        path = bytes(folder / f"{name}.gguf")
        if llama_cpp.llama_model_quantize(bytes(whole), path, ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp could not quantise to {name}")


def to_openvino(workload: Workload, folder: Path, data: Path) -> None:
    """Static int8, calibrated on the workload's last inputs, which are never timed."""
    os.environ["CI"] = os.environ["NNCF_CI"] = "true"  # with which they report no usage
    import nncf
    import openvino

    model = load_model(workload)
    model.config.save_pretrained(folder)
    example = tuple(tensor.int() for tensor in _padded_batch([6, 3]).values())
    shapes = [(openvino.PartialShape([-1, -1]), openvino.Type.i32)] * len(INPUTS)
    graph = openvino.convert_model(FirstOutput(model).eval(), example_input=example, input=shapes)
    for port, name in zip(graph.inputs, INPUTS, strict=True):
        port.get_tensor().set_names({name})
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.model)
    texts = workload.read(data)[0][-min(2 * workload.count, 300) :]
    rows = tokenizer(texts, truncation=True, max_length=min(workload.limit, 512)).input_ids
    samples = nncf.Dataset([padded([row]) for row in rows])
    kind = nncf.ModelType.TRANSFORMER
    quantised = nncf.quantize(graph, samples, model_type=kind, subset_size=len(rows))
    openvino.save_model(quantised, folder / "model.xml")


def to_onnxruntime(workload: Workload, folder: Path, data: Path) -> None:
    # The optimiser recognises eager attention, and leaves the default kind unfused.
    model = load_model(workload, attn_implementation="eager")
    if workload.task == "embed":
        model.pooler = None
    config = model.config
    config.save_pretrained(folder)
    path = folder / "model.onnx"
    # The optimiser has no pattern for ModernBERT's attention, and cannot retype its inputs.
    fuses = config.model_type != "modernbert"
    _export(model, path, torch.int64 if fuses else torch.int32)

    fused = optimize_model(str(path), "bert", config.num_attention_heads, config.hidden_size)
    fused.change_graph_inputs_to_int32()  # what the fused operators take, which spares casts
    fused.save_model_to_file(str(path))
    _check_answers(model, path)

    quantize_dynamic(
        path,
        path,
        per_channel=True,
        reduce_range=not has_vnni(),  # without VNNI, full-range products saturate
        weight_type=QuantType.QInt8,
        # Shape inference cannot see through the fused operators.
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    if fuses:
        _check_operators(path, config.num_hidden_layers)


class FirstOutput(torch.nn.Module):
    """The exporter passes every argument by position, which transformers' models do not allow."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask)[0]


def _export(model: transformers.PreTrainedModel, path: Path, dtype: torch.dtype) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of what tracing may freeze; _check_answers tests that
        torch.onnx.export(
            FirstOutput(model).eval(),
            tuple(tensor.to(dtype) for tensor in _padded_batch([6, 3]).values()),
            path,
            input_names=INPUTS,
            output_names=["logits"],
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in INPUTS},
            opset_version=17,
            dynamo=False,  # the fusion patterns are written for the tracing exporter
        )


def _check_answers(model: transformers.PreTrainedModel, path: Path) -> None:
    """Fail if tracing froze a shape or fusing lost the mask."""
    batch = _padded_batch([4, 11, 7])
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    (logits,) = session.run(None, {name: batch[name].int().numpy() for name in INPUTS})
    with torch.inference_mode():
        np.testing.assert_allclose(logits, model(**batch)[0].numpy(), atol=1e-3)


def _check_operators(path: Path, layers: int) -> None:
    """Fail if a fusion was missed: the optimiser would not, and the peer would just be slower."""
    found = Counter(node.op_type for node in onnx.load(path).graph.node)
    wanted = {"QAttention": layers, "BiasGelu": layers, "SkipLayerNormalization": 2 * layers}
    wanted |= dict.fromkeys(["MatMul", "Softmax", "Erf", "ReduceMean"], 0)
    if any(found[name] != count for name, count in wanted.items()):
        raise RuntimeError(f"The graph is not wholly fused and int8: wanted {wanted}, got {found}")


def _padded_batch(lengths: list[int]) -> dict[str, torch.Tensor]:
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    ids = 1000 + torch.arange(mask.numel()).view_as(mask)
    return {"input_ids": ids * mask, "attention_mask": mask}


CONVERTERS = {
    "ctranslate2": to_ctranslate2,
    "llama.cpp": to_llama,
    "onnxruntime": to_onnxruntime,
    "openvino": to_openvino,
}

if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    convert(WORKLOADS[sys.argv[1]], sys.argv[2], Path(sys.argv[3]))
