"""Turns the contents of a whole model's folder into those of an adapter that PEFT loads."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor, nn

from ..nn import EncoderDecoder, LanguageModel
from .adapter import ADAPTER_CONFIG, ADAPTER_WEIGHTS, TASK_TYPES, WRAPPER, bare, fingerprint
from .checkpoint import Checkpoint
from .family import stacked_rows
from .manifest import MANIFEST
from .saving import Contents, find_body
from .weights import WEIGHT_FILES, open_weights


class Factors(NamedTuple):
    """A change of low rank to a matrix. Where that stacks several, so do both of these."""

    down: Tensor  # (parts * rank, inputs)
    up: Tensor  # (outputs, rank)


def make_adapter(
    contents: Contents, model: nn.Module, base: Checkpoint, factors: Mapping[str, Factors]
) -> None:
    """Change `contents`, which are `model`'s. `factors` go by their layers' paths in its body."""
    family, (_, body) = base.family, find_body(model)
    settings, whole = contents.objects.pop("config.json"), contents.weights.pop(WEIGHT_FILES[0])
    has_class = settings["architectures"] != [family.architecture]
    written = {bare(name, family): name for name in whole}
    tensors: dict[str, Tensor] = {}
    targets, rank = [], 1
    for path, (down, up) in factors.items():
        names, rank = family.body_names(f"{path}.weight", body.config), up.shape[1]
        ups = up.split(stacked_rows(len(up), len(names), body.config))
        for name, own_down, own_up in zip(names, down.split(rank), ups, strict=True):
            name = written[bare(name, family)] if has_class else bare(name, family)
            targets.append(module := name.removesuffix(".weight"))
            tensors |= {f"{module}.lora_A.weight": own_down, f"{module}.lora_B.weight": own_up}

    head: dict[str, Tensor] = {}
    if has_class and not isinstance(model, LanguageModel):  # whose head is the base's own
        modules = tuple(f"{module}." for module in family.heads[type(model)].names.values())  # type: ignore[index]
        head = {name: tensor for name, tensor in whole.items() if name.startswith(modules)}
    contents.weights[ADAPTER_WEIGHTS[0]] = {
        WRAPPER + name: tensor for name, tensor in (tensors | head).items()
    }
    contents.objects[ADAPTER_CONFIG] = {
        "peft_type": "LORA",
        "task_type": task_type(model) if has_class else "FEATURE_EXTRACTION",
        **base_entries(base),
        "r": rank,
        "lora_alpha": rank,
        "target_modules": targets,
        "modules_to_save": sorted({bare(name, family).partition(".")[0] for name in head}) or None,
        "fan_in_fan_out": any(f"{name}.weight".endswith(family.transposed) for name in targets),
        "inference_mode": True,
    }
    # Not in config.json: transformers would take that for a whole model's, and find no weights.
    known = base.manifest.get("base_fingerprint") if base.adapter else None
    contents.objects[MANIFEST] |= {
        "config": settings,
        "base_fingerprint": known or fingerprint(open_weights(base.base_folder)),
    }


def task_type(model: nn.Module) -> str | None:
    if isinstance(model, LanguageModel):
        if isinstance(model.body, EncoderDecoder):
            return "SEQ_2_SEQ_LM"
        return "CAUSAL_LM" if model.body.layers[0].self_attention.causal else None  # type: ignore[union-attr]
    return next(name for name, head in TASK_TYPES.items() if head is type(model))


def base_entries(base: Checkpoint) -> dict[str, str | None]:
    """Name the base for good: a folder by its full path, and a hub's model with its commit."""
    if base.adapter:
        return {key: base.adapter.settings[key] for key in ("base_model_name_or_path", "revision")}
    if os.path.isdir(os.path.expanduser(base.name)):
        return {"base_model_name_or_path": os.path.abspath(base.folder), "revision": None}
    return {"base_model_name_or_path": base.name.partition("@")[0], "revision": base.folder.name}
