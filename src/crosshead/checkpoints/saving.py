"""Writes a model in its family's own layout, so that transformers opens it too."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor, nn

from ..errors import CrossheadError, logger, some_of
from ..nn import Config
from ..nn.heads import Head
from ..nn.primitives import Linear, Projection
from ..nn.stacks import Body
from ..text.json_file import json_bytes
from ..text.loading import files_of
from .families import family_of
from .families.native import NATIVE
from .family import Family, HeadLayout, Settings, stacked_rows, translate
from .filling import all_tensors
from .folder import replacing
from .heads import HEAD_KINDS, options_of, write_labels
from .manifest import FORMAT_VERSION, HEAD_FILE, MANIFEST, OWN_HEAD
from .stored_forms import as_theirs
from .weights import WEIGHT_FILES

# Attributes of the layers that change their arithmetic.
SWITCHES = (
    "activation",
    "pre_norm",
    "epsilon",
    "heads",
    "scale",
    "reach",
    "causal",
    "window",
    "centred",
)


@dataclass
class Contents:
    """What a model's folder is to hold, by each file's path within it."""

    files: dict[str, bytes] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)  # written as JSON
    weights: dict[str, dict[str, Tensor]] = field(default_factory=dict)

    def write_into(self, folder: Path) -> None:
        for name in (*self.files, *self.objects, *self.weights):
            (folder / name).parent.mkdir(exist_ok=True)
        written = {name: json_bytes(content) for name, content in self.objects.items()}
        for name, content in (self.files | written).items():
            (folder / name).write_bytes(content)
        for name, tensors in self.weights.items():
            write_tensors(tensors, folder / name)
            shutil.copymode(folder / MANIFEST, folder / name)  # else only its owner could read it


def save(
    model: nn.Module, tokenizer: object, folder: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a body, one of the heads on a body, or your own module that holds a body.

    Every weight is written, or else nothing is and the error says why. A folder that already holds
    a model is replaced only with `overwrite`, and only once the new one is whole.
    """
    if not isinstance(model, nn.Module):
        raise CrossheadError(f"save takes a model, such as task.model, not {type(model).__name__}.")
    if not isinstance(folder, str | os.PathLike):
        raise CrossheadError(f"save needs the path of a folder, not {folder!r}.")
    write(contents_of(model, tokenizer), folder, overwrite)


def contents_of(model: nn.Module, tokenizer: object) -> Contents:
    model.state_dict()  # a quantised model refuses here
    path, body = find_body(model)
    family, settings = choose_family(body)
    outside = {
        name: tensor
        for name, tensor in model.state_dict(keep_vars=True).items()
        if model is not body and not name.startswith(f"{path}.")
    }
    if strange := [name for name, tensor in outside.items() if not isinstance(tensor, Tensor)]:
        raise CrossheadError(f"{some_of(strange)} is not a tensor, so it cannot be saved.")

    settings["architectures"] = [family.architecture]
    settings["dtype"] = str(next(body.parameters()).dtype).removeprefix("torch.")
    manifest: dict[str, Any] = {}
    tensors: dict[tuple[str, ...], Tensor] = {}
    prefix = None
    options = head_options(model)
    write_labels(body if options is None else model, settings)
    if isinstance(model, Head) and options is not None:
        manifest = {"head": HEAD_KINDS[type(model)], "options": options}
        if layout := published_layout(model, options, family, settings):
            settings["architectures"] = [layout.architecture]
            tensors = {translate(ours, layout.names): one for ours, one in outside.items()}
            prefix = layout.prefix
            if "tied" in options:
                settings["tie_word_embeddings"] = options["tied"]
            settings |= family.saved_with_head(body.config)
        else:
            manifest["head_file"] = HEAD_FILE
            if options.get("tied"):
                del outside["output.weight"]
    elif model is not body:
        manifest = {"head": OWN_HEAD, "head_file": HEAD_FILE}
        if isinstance(model, Head):
            logger.warning("The head was altered, so only your own code can load %s.", HEAD_FILE)
    kept = body.state_dict().keys()  # which leaves out tables that are computed
    own = [(name, one) for name, one in all_tensors(body).items() if name in kept]
    tensors = {family.body_names(ours, body.config, prefix): one for ours, one in own} | tensors
    manifest |= {"format_version": FORMAT_VERSION, "architectures": settings["architectures"]}

    objects = {"config.json": settings, MANIFEST: manifest}
    if generation := body.config.origin.get("generation_config.json"):
        objects["generation_config.json"] = generation
    weights = {WEIGHT_FILES[0]: stored_form(tensors, family, settings)}
    if "head_file" in manifest:
        weights[HEAD_FILE] = outside
    return Contents(files_of(tokenizer), objects, weights)


def write(contents: Contents, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
    try:
        with replacing(Path(folder).expanduser(), overwrite) as draft:
            contents.write_into(draft)
    except (OSError, SafetensorError) as error:
        raise CrossheadError(
            f"{folder} cannot be written ({error}). Choose another place, or close any program "
            "that has its files open."
        ) from error


def find_body(model: nn.Module) -> tuple[str, Body]:
    bodies: dict[str, Body] = {}
    for path, module in model.named_modules():
        inside_another = any(not outer or path.startswith(f"{outer}.") for outer in bodies)
        if isinstance(module, Body) and not inside_another:
            bodies[path] = module
    if len(bodies) != 1:
        raise CrossheadError(
            f"A saved model has one Encoder, Decoder or EncoderDecoder, and this has {len(bodies)}."
            " Save each on its own, or use torch.save(model.state_dict(), ...)."
        )
    return next(iter(bodies.items()))


def outline(model: nn.Module) -> set[tuple[str, object]]:
    """What must match for two models to compute the same from the same weights."""
    parts: set[tuple[str, object]] = {(name, one.shape) for name, one in all_tensors(model).items()}
    for path, module in model.named_modules():
        kind = nn.Linear if type(module) in (Linear, Projection) else type(module)
        kind = getattr(kind, "stands_for", kind)
        parts.add((path, (kind, *(getattr(module, name, None) for name in SWITCHES))))
    return parts


def choose_family(body: Body) -> tuple[Family, dict[str, Any]]:
    """The family that the body came from, if it still describes it exactly; otherwise our own."""
    config = body.config
    original = config.origin.get("config.json", {})
    candidates = [family_of(original)] if original else []
    differences = []
    for family in (*candidates, *NATIVE):
        if family in NATIVE:
            inherited = candidates[0].complete(original) if candidates else {}
            own = asdict(replace(config, origin={}))
            del own["origin"]
            settings = {**inherited, **own, "model_type": family.model_type}
        else:
            settings = family.write_config(config, original)
        if Config(**family.read_config(settings)) != config:
            continue
        with torch.device("meta"):
            differences.append(outline(body) ^ outline(family.build(config)))
        if not differences[-1]:
            settings.pop("torch_dtype", None)
            return family, settings
    changed = sorted({name or type(body).__name__ for name, _ in min(differences, key=len)})
    raise CrossheadError(
        f"The body differs from its Config at {some_of(changed)}, so it could not be loaded again."
        " Nothing was saved. Use torch.save(model.state_dict(), ...) for a body of your own design."
    )


def head_options(model: nn.Module) -> dict[str, Any] | None:
    """The arguments that rebuild one of our heads; None for anything else, or one since altered."""
    if not isinstance(model, Head) or type(model) not in HEAD_KINDS:
        return None
    options = options_of(model)
    return options if outline(model) == outline(rebuild(model, options)) else None


def rebuild(model: Head, options: Mapping[str, Any]) -> Head:
    labels: Any = {"labels": model.labels} if hasattr(model, "labels") else {}
    with torch.device("meta"):
        return type(model)(model.body, **labels, **options)


def published_layout(
    model: Head, options: Mapping[str, Any], family: Family, settings: Settings
) -> HeadLayout | None:
    """The transformers class with exactly this head, if there is one."""
    layout = family.heads.get(type(model))
    if layout is None:
        return None
    theirs = rebuild(model, layout.options(family.complete(settings)))
    other = options_of(theirs)
    keys = (options.keys() | other.keys()) - {"dropout", "tied"}
    same = all(options.get(key) == other.get(key) for key in keys)
    return layout if same else None


def stored_form(
    tensors: Mapping[tuple[str, ...], Tensor], family: Family, settings: Settings
) -> dict[str, Tensor]:
    """Unstack and transpose as the family does, and write a tied tensor once."""
    stored: dict[str, Tensor] = {}
    config = Config(**family.read_config(settings))
    for names, tensor in tensors.items():
        rows = stacked_rows(len(tensor), len(names), config)
        parts = tensor.split(rows) if len(names) > 1 else (tensor,)
        for name, part in zip(names, parts, strict=True):
            stored[name] = part.T if name.endswith(family.transposed) else part
    if family.frozen_bias in stored:
        stored[family.frozen_bias] = stored[family.frozen_bias][None]
    for group in family.aliases(family.complete(settings)):
        held = [name for name in group if name in stored]
        if not held:
            continue
        first = stored[held[0]]
        # Told that nothing is tied, transformers wants every one of the names.
        if settings.get("tie_word_embeddings", True) and all(stored[one] is first for one in held):
            for name in held:
                del stored[name]
        stored[group[0]] = first
    return as_theirs(stored, family)


def write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    separate: dict[str, Tensor] = {}
    seen = set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()  # safetensors refuses tensors that share one
        separate[name] = tensor.clone() if storage in seen else tensor
        seen.add(storage)
    save_file(separate, path, metadata={"format": "pt"})
