"""Reads a LoRA adapter in PEFT's layout, and merges it into its base's tensors as they load."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from ..errors import CrossheadError
from ..nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..nn.heads import Head
from ..text.json_file import read_json
from .family import Family, Settings
from .weights import WEIGHT_FILES, Stored, open_file

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")  # the preferred first
WRAPPER = "base_model.model."  # before every name in the file
TASK_TYPES: dict[str, type[Head]] = {
    "CAUSAL_LM": LanguageModel,
    "SEQ_2_SEQ_LM": LanguageModel,
    "SEQ_CLS": SequenceClassifier,
    "TOKEN_CLS": TokenClassifier,
    "QUESTION_ANS": SpanExtractor,
}
# Variants whose result is not the base's weights plus a product.
UNSUPPORTED = (
    *("layer_replication", "trainable_token_indices", "alora_invocation_tokens", "use_qalora"),
    *("target_parameters", "use_bdlora", "arrow_config", "kasa_config", "monteclora_config"),
    "lora_bias",
)
KEEP_THE_BASE = (True, False, None, "gaussian", "eva", "orthogonal")  # of the ways to initialise
FACTOR = re.compile(r"(.+)\.lora_(A|B|embedding_A|embedding_B|magnitude_vector)(?:\.weight)?")


def is_adapter(names: Iterable[str]) -> bool:
    """Whether a folder with these files holds an adapter, and not a whole model."""
    present = set(names)
    return ADAPTER_CONFIG in present and not present.intersection(WEIGHT_FILES)


class Adapter:
    def __init__(self, folder: Path) -> None:
        self.settings = settings = read_json(folder / ADAPTER_CONFIG)
        odd = [key for key in UNSUPPORTED if settings.get(key)]
        odd += ["init_lora_weights"] * (settings.get("init_lora_weights") not in KEEP_THE_BASE)
        odd += ["peft_type"] * (settings.get("peft_type") != "LORA")
        if odd:
            raise CrossheadError(
                f"{ADAPTER_CONFIG} sets {odd[-1]} to {settings.get(odd[-1])!r:.60}, and Crosshead "
                "loads only plain LoRA, rsLoRA and DoRA. Merge it with PEFT, and load the result."
            )
        base, revision = settings.get("base_model_name_or_path"), settings.get("revision")
        if not base or not isinstance(base, str):
            raise CrossheadError(f"{ADAPTER_CONFIG} names no base. Set base_model_name_or_path.")
        self.base = f"{base}@{revision}" if revision and not Path(base).is_dir() else base

        file = next((one for one in ADAPTER_WEIGHTS if (folder / one).exists()), ADAPTER_WEIGHTS[0])
        self.factors: dict[str, dict[str, Stored]] = {}  # by module
        self.whole: dict[str, Stored] = {}  # tensors that replace the base's, such as a head's
        for key, stored in open_file(folder / file):
            name = key.removeprefix(WRAPPER).replace(".base_layer.", ".")
            if found := FACTOR.fullmatch(name):
                self.factors.setdefault(found[1], {})[found[2]] = stored
            else:
                self.whole[name] = stored

    def config(self, base: Settings, family: Family) -> dict[str, Any]:
        """The base's config.json, with the head that the adapter was trained under."""
        head = TASK_TYPES.get(self.settings.get("task_type") or "")
        if head is None or head not in family.heads:
            return dict(base)
        layout = family.heads[head]
        config = {**base, "architectures": [layout.architecture]}
        output = self.whole.get(f"{layout.names['output']}.weight")
        if output and head in (SequenceClassifier, TokenClassifier):
            if output.shape[0] != len(base.get("id2label", ())):
                config |= {"id2label": None, "problem_type": None}
            config["num_labels"] = output.shape[0]
        return config

    def merged(
        self,
        base: Mapping[str, Stored],
        family: Family,
        aliases: Sequence[tuple[str, ...]],
        expected: str | None,
    ) -> dict[str, Stored]:
        """The base's tensors as the adapter changes them. `expected` is their `fingerprint`."""
        stored = dict(base)
        held = {bare(name, family): name for name in stored}
        changed = [*self.whole, *(f"{module}.weight" for module in self.factors)]
        changed = [bare(name, family) for name in changed]
        for group in aliases:  # an adapter changes a tied tensor in one of its places only
            names = [bare(name, family) for name in group]
            if set(names).intersection(changed) and (found := set(names).intersection(held)):
                for name, short in zip(group, names, strict=True):
                    stored.setdefault(held.setdefault(short, name), base[held[min(found)]])
        for name, tensor in self.whole.items():
            stored[held.setdefault(bare(name, family), name)] = tensor
        for module, factors in self.factors.items():
            if not (name := held.get(bare(f"{module}.weight", family), "")):
                raise self._misfit(f"it has no {module}")
            stored[name] = self._sum(
                module, stored[name], factors, name.endswith(family.transposed)
            )
        if expected and expected != fingerprint(base):
            raise self._misfit("its weights are not those that the adapter was trained on")
        return stored

    def _sum(
        self, module: str, base: Stored, factors: Mapping[str, Stored], transposed: bool
    ) -> Stored:
        is_table = "embedding_A" in factors
        down, up = (factors.get("embedding_" * is_table + side) for side in "AB")
        if down is None or up is None or down.shape[0] != up.shape[1]:
            raise CrossheadError(f"the adapter's {module} is not whole. Save the adapter again.")
        transposed |= is_table
        shape = (up.shape[0], down.shape[1])[:: -1 if transposed else 1]
        if shape != base.shape:
            raise self._misfit(f"its {module} has the shape {base.shape}, and not {shape}")
        rank = down.shape[0]
        scale = self._alpha(module) / (rank**0.5 if self.settings.get("use_rslora") else rank)
        lengths = factors.get("magnitude_vector")
        return Stored(shape, partial(add_product, base, down, up, lengths, scale, transposed))

    def _alpha(self, module: str) -> float:
        """PEFT takes the keys as regular expressions. Those that only spell a name are read."""
        for pattern, alpha in (self.settings.get("alpha_pattern") or {}).items():
            name = pattern.replace("\\.", ".")
            if not re.fullmatch(r"\^?[\w.]+", name):
                raise CrossheadError(
                    f"alpha_pattern has the expression {pattern!r:.60}. Name each module instead."
                )
            if f"^{module}" == name or f".{module}".endswith(f".{name}"):
                return alpha
        return self.settings.get("lora_alpha", 8)

    def _misfit(self, reason: str) -> CrossheadError:
        return CrossheadError(
            f"the adapter is for another base than {self.base}: {reason}. Set "
            f"base_model_name_or_path in {ADAPTER_CONFIG} to the model that it was trained on."
        )


def bare(name: str, family: Family) -> str:
    """A tensor's name as the body alone has it."""
    prefixes = (family.prefix, *(layout.prefix for layout in family.heads.values()))
    return next((name.removeprefix(one) for one in prefixes if one and name.startswith(one)), name)


def add_product(
    base: Stored, down: Stored, up: Stored, lengths: Stored | None, scale: float, transposed: bool
) -> Tensor:
    weight = base.read().float()
    rows = weight.T if transposed else weight
    # In float64, so that the rounded result is the same on any number of threads.
    rows = rows + (scale * up.read().double() @ down.read().double()).float()
    if lengths:  # DoRA learns each row's length apart from its direction
        rows = rows * (lengths.read().float() / rows.norm(dim=1))[:, None]
    return rows.T if transposed else rows


def fingerprint(stored: Mapping[str, Stored]) -> str:
    """Tells bases of one shape apart by the largest matrix of their first and last layers."""
    layers: dict[int, list[str]] = {}
    for name, one in stored.items():
        if len(one.shape) == 2 and (found := re.search(r"\.(\d+)\.", name)):
            layers.setdefault(int(found[1]), []).append(name)
    digest = hashlib.sha256()
    for names in (layers[min(layers)], layers[max(layers)]):
        name = min(names, key=lambda name: (-math.prod(stored[name].shape), name))
        digest.update(stored[name].read().float().contiguous().numpy().data)
    return digest.hexdigest()
