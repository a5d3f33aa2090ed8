"""What a sentence-transformers checkpoint does after its Transformer."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..errors import CrossheadError
from ..text.json_file import read_json, read_json_value
from .weights import open_weights

SENTENCE_FILES = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")
# The older spelling of each mode, in the order in which their vectors are joined.
POOLING_FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}


# Settings of a module that we implement at these values only.
SUPPORTED: dict[str, tuple[object, ...]] = {
    "transformer_task": ("feature-extraction",),
    "module_input_name": ("sentence_embedding",),
    "module_output_name": ("sentence_embedding", "token_embeddings"),
    "model_type": ("SentenceTransformer", "CrossEncoder"),
    **dict.fromkeys(("query_length", "document_length", "query_expansion"), ()),
    "processing_kwargs": ({},),
}


class Dense(NamedTuple):
    weight: Tensor
    bias: Tensor | None
    tanh: bool
    residual: Tensor | None  # the matrix through which the input is added to the output

    def applied(self, vectors: Tensor) -> Tensor:
        """This step's output, in PyTorch so that a gradient passes through it."""
        output = vectors @ self.weight.to(vectors).T
        output = output if self.bias is None else output + self.bias.to(vectors)
        output = output.tanh() if self.tanh else output
        return output if self.residual is None else output + vectors @ self.residual.to(vectors).T


@dataclass
class SentenceModules:
    """The defaults are what sentence-transformers does with a checkpoint that declares nothing."""

    pooling: list[str] = field(default_factory=lambda: ["mean"])
    pools_prompt: bool = True
    steps: list[Dense | None] = field(default_factory=list)  # None scales to length 1
    limit: int | None = None
    lower_case: bool = False
    prompts: dict[str, str] = field(default_factory=dict)
    prompt: str = ""  # the default one
    dimensions: int | None = None


def listed_modules(folder: Path) -> list[tuple[str, str]]:
    """Each module's kind and subfolder."""
    if not (folder / "modules.json").exists():
        return []
    modules = read_json_value(folder / "modules.json")
    listed = [(module["type"].rpartition(".")[2], module["path"]) for module in modules]
    # Windows' paths have both kinds of slash, and drives too.
    if any(path != PureWindowsPath(path).name or path == ".." for _, path in listed):
        raise CrossheadError("modules.json must list its own subfolders. Download the model again.")
    return listed


def read_sentence_modules(folder: Path) -> SentenceModules:
    own, shared = (read_settings(folder / name, optional=True) for name in SENTENCE_FILES[1:])
    prompts = {name: prompt or "" for name, prompt in (shared.get("prompts") or {}).items()}
    default, dimensions = shared.get("default_prompt_name"), shared.get("truncate_dim")
    if default is not None and default not in prompts:
        raise ValueError(f"default_prompt_name is {default!r}, which is not among the prompts")
    if dimensions is not None and (not isinstance(dimensions, int) or dimensions < 1):
        raise ValueError(f"truncate_dim must be a whole number above 0, not {dimensions!r}")
    modules = SentenceModules(
        limit=own.get("max_seq_length"),
        lower_case=own.get("do_lower_case", False),
        prompts=prompts,
        prompt=prompts.get(default, ""),
        dimensions=dimensions,
    )
    for kind, path in listed_modules(folder):
        if kind == "Pooling":
            settings = read_settings(folder / path / "config.json")
            modules.pooling = pooling_modes(settings)
            modules.pools_prompt = settings.get("include_prompt", True)
        elif kind == "Dense":
            modules.steps.append(dense(folder / path))
        elif kind == "Normalize":
            modules.steps.append(None)
        elif kind != "Transformer":
            raise unsupported(f"the module {kind}")
    return modules


def read_settings(path: Path, optional: bool = False) -> dict[str, Any]:
    settings = read_json(path, optional=optional)
    for key, values in SUPPORTED.items():
        if settings.get(key) not in (None, *values):
            raise unsupported(f"the setting {key} = {settings[key]!r:.60}")
    return settings


def pooling_modes(settings: dict[str, Any]) -> list[str]:
    flagged = [mode for mode, flag in POOLING_FLAGS.items() if settings.get(f"pooling_mode_{flag}")]
    modes = settings.get("pooling_mode") or flagged or "mean"
    modes = [modes] if isinstance(modes, str) else list(modes)
    if set(modes) - set(POOLING_FLAGS):
        raise unsupported(f"the pooling {modes}")
    return modes


def dense(folder: Path) -> Dense:
    settings, stored = read_settings(folder / "config.json"), open_weights(folder)
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ("Tanh", "Identity"):
        raise unsupported(f"the activation {activation}")
    bias = stored["linear.bias"].read() if settings.get("bias", True) else None
    weight, residual = stored["linear.weight"].read(), None
    if settings.get("use_residual"):
        square = weight.shape[0] == weight.shape[1]
        residual = torch.eye(len(weight)) if square else stored["residual.weight"].read()
    return Dense(weight, bias, activation == "Tanh", residual)


def unsupported(what: str) -> CrossheadError:
    return CrossheadError(
        f"it uses {what}, which Crosshead does not implement. Choose another model."
    )
