"""Writes the modules that follow the Transformer, in a layout that sentence-transformers reads."""

from typing import Any

from torch import Tensor

from .saving import Contents
from .sentence_modules import POOLING_FLAGS, SENTENCE_FILES, Dense, SentenceModules


def add_modules(contents: Contents, modules: SentenceModules, width: int) -> None:
    """Add these modules to the contents of a folder whose body is `width` wide."""
    listed = [("Transformer", ""), ("Pooling", "1_Pooling")]
    flags = {
        f"pooling_mode_{flag}": mode in modules.pooling for mode, flag in POOLING_FLAGS.items()
    }
    pooling = {"word_embedding_dimension": width, **flags, "include_prompt": modules.pools_prompt}
    contents.objects["1_Pooling/config.json"] = pooling
    for index, dense in enumerate(modules.steps, start=2):
        kind = "Dense" if dense else "Normalize"
        listed.append((kind, path := f"{index}_{kind}"))
        if dense:
            settings, tensors = dense_files(dense)
            contents.objects[f"{path}/config.json"] = settings
            contents.weights[f"{path}/model.safetensors"] = tensors

    default = (name for name, prompt in modules.prompts.items() if prompt == modules.prompt != "")
    shared: dict[str, Any] = {
        "prompts": modules.prompts,
        "default_prompt_name": next(default, None),
    }
    if modules.dimensions:
        shared["truncate_dim"] = modules.dimensions
    index_file = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (kind, path) in enumerate(listed)
    ]
    own = {"max_seq_length": modules.limit, "do_lower_case": modules.lower_case}
    contents.objects.update(zip(SENTENCE_FILES, (index_file, own, shared), strict=True))


def dense_files(dense: Dense) -> tuple[dict[str, Any], dict[str, Tensor]]:
    outputs, inputs = dense.weight.shape
    activation = "activation.Tanh" if dense.tanh else "linear.Identity"
    settings = {"in_features": inputs, "out_features": outputs, "bias": dense.bias is not None}
    settings |= {"use_residual": True} if dense.residual is not None else {}
    tensors = {"linear.weight": dense.weight, "linear.bias": dense.bias}
    tensors["residual.weight"] = None if inputs == outputs else dense.residual
    return (
        {**settings, "activation_function": f"torch.nn.modules.{activation}"},
        {name: tensor for name, tensor in tensors.items() if tensor is not None},
    )
