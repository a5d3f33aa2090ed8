"""Puts a checkpoint's tensors into an empty model, one module at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from ..errors import CrossheadError, logger, some_of
from ..nn import Config
from ..nn.primitives import Embedding, Linear, Projection
from .family import Family, stacked_rows
from .memory import require_memory
from .weights import Stored

# The modules whose matrices a `Convert` takes in bfloat16, so that no float32 copy need be made.
MATRICES = (Linear, Projection, Embedding)


Source = tuple[str, ...]  # stored tensors, to be stacked


class Converted(Protocol):
    """The modules that an earlier loading converted. `weight` is the source of each one's."""

    def restore(self, blank: nn.Module, path: str, weight: Source) -> nn.Module | None: ...
    def keep(self, module: nn.Module, path: str, weight: Source) -> None: ...
    def save(self) -> None: ...


@dataclass(frozen=True)
class Convert:
    """How a model is made ready to run as it is loaded."""

    # Gives a function from each module, once its tensors are in, and its path to its replacement.
    for_model: Callable[[Config], Callable[[nn.Module, str], nn.Module]]
    precision: str
    device: torch.device
    # Given a model's name, and a text that differs whenever its weights may.
    cache: Callable[[str, str], Converted] | None = None


def own_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    yield from module.named_parameters(recurse=False)
    yield from module.named_buffers(recurse=False)


def all_tensors(model: nn.Module) -> dict[str, Tensor]:
    """Like a state dict, but a module that is used in many places appears once."""
    return {
        f"{path}.{name}".lstrip("."): tensor
        for path, module in model.named_modules()
        for name, tensor in own_tensors(module)
    }


def check_memory(sizes: Mapping[Source, int], convert: Convert | None) -> None:
    precision = convert.precision if convert else "float32"
    # While the largest tensor is converted, its stored form is held too. It is a vocabulary,
    # which a quantised model keeps in 8 or 16 bits more.
    bits = {"int4": 4.5, "int8": 8, "bfloat16": 16}.get(precision, 32)
    needed = int(bits / 8 * sum(sizes.values())) + (4 if bits <= 8 else 2) * max(sizes.values())
    require_memory(needed, precision, convert.device if convert else torch.device("cpu"))


class Filler:
    """Matches a model's tensors with a file's, checks them all, and then loads them."""

    def __init__(
        self,
        family: Family,
        config: Config,
        stored: Mapping[str, Stored],
        aliases: Sequence[tuple[str, ...]],
        name: str,
        version: str,
    ) -> None:
        """`version` differs whenever the files do."""
        self.name, self.version = name, version
        self.family, self.config = family, config
        self.stored, self.aliases = stored, aliases

    def fill(
        self, model: nn.Module, names: Callable[[str], Source], convert: Convert | None
    ) -> None:
        """`names` gives the stored names for one of ours. All is checked before any is read."""
        blanks = all_tensors(model)
        # Comparing tied tensors reads them, so all is first checked as though they were equal.
        for standing_for in self._ties():
            sources = self._sources(blanks, names, standing_for)
            check_memory({sources[ours]: blank.numel() for ours, blank in blanks.items()}, convert)
        self._mention_unused(sources)
        replace = convert.for_model(self.config) if convert else None
        identity = f"{self.version} {self.config} {sources}"
        cache = convert.cache(self.name, identity) if convert and convert.cache else None
        finished: dict[nn.Module, nn.Module] = {}
        users = Counter(source for source in sources.values() if source)
        shared: dict[Source, Tensor] = {}  # until its last user has it

        def visit(module: nn.Module, path: str) -> nn.Module:
            if module in finished:
                return finished[module]
            for name, child in list(module.named_children()):
                setattr(module, name, visit(child, f"{path}{name}."))
            own = {name: sources[path + name] for name, _ in own_tensors(module)}
            weight = own.get("weight", ())
            if cache and (restored := cache.restore(module, path, weight)) is not None:
                return finished.setdefault(module, restored)
            for name, source in own.items():
                tensor = shared.pop(source, None)
                halved = bool(convert) and type(module) in MATRICES and name == "weight"
                setattr(module, name, self._load(source, getattr(module, name), tensor, halved))
            result = finished[module] = replace(module, path.rstrip(".")) if replace else module
            for name, source in own.items():
                users[source] -= 1
                if users[source] > 0 and isinstance(getattr(module, name), nn.Parameter):
                    shared[source] = getattr(module, name)
            if cache:
                cache.keep(result, path, weight)
            if result is not module:
                module.to_empty(device="meta", recurse=False)  # let go of the float32 copy
            return result

        # The tied table is the largest tensor, so it comes and goes before the others take room.
        for ours in [ours for ours, source in sources.items() if users[source] > 1]:
            path = ours.rpartition(".")[0]
            visit(model.get_submodule(path), f"{path}.".lstrip("."))
        visit(model, "")
        # It refers to itself, and that cycle would keep the model until a collection.
        visit = None  # type: ignore[assignment]
        if cache:
            cache.save()

    def _ties(self) -> Iterator[Mapping[str, str]]:
        """The stored tensor for each alias: as the config claims, then as it is if not so."""
        claimed: dict[str, str] = {}
        for group in self.aliases:
            if held := [found for name in group if (found := self._find(name))]:
                claimed |= dict.fromkeys(group, held[0])
        yield claimed
        apart = {}
        for name, first in claimed.items():
            own = self._find(name) or first
            if not self._equal(own, first):
                apart[name] = own
                if "lm_head" in own and not self.family.always_claims_tying:
                    logger.warning(
                        "config.json ties %s to %s, but they differ; using both.", own, first
                    )
        if apart:
            yield claimed | apart

    def _sources(
        self,
        blanks: Mapping[str, Tensor],
        names: Callable[[str], Source],
        standing_for: Mapping[str, str],
    ) -> dict[str, Source]:
        sources: dict[str, Source] = {}
        missing: list[str] = []
        for ours, blank in blanks.items():
            found = {name: standing_for.get(name) or self._find(name) for name in names(ours)}
            sources[ours] = tuple(held for held in found.values() if held)
            optional = not blank.is_meta or self.family.frozen_bias in found
            missing += [name for name, held in found.items() if not held and not optional]
            for held, rows in zip(
                found.values(), stacked_rows(len(blank), len(found), self.config), strict=True
            ):
                if held:
                    self._check_shape(held, (rows, *blank.shape[1:]))
        if missing:
            raise CrossheadError(
                f"the weights lack {some_of(missing)}. They do not match config.json, or were "
                "saved from another kind of model; download or save the checkpoint again."
            )
        return sources

    def _check_shape(self, name: str, expected: tuple[int, ...]) -> None:
        if name.endswith(self.family.transposed):
            expected = expected[::-1]
        if name == self.family.frozen_bias:
            expected = (1, *expected)
        if self.stored[name].shape != expected:
            raise CrossheadError(
                f"the tensor {name} has the shape {self.stored[name].shape}, but config.json calls "
                f"for {expected}. Use the config.json that was saved with these weights."
            )

    def _mention_unused(self, sources: Mapping[str, Source]) -> None:
        """Other heads may well be left over, but not the tensors of a layer."""
        used = {name for source in sources.values() for name in source}
        unused = [
            name
            for name in self.stored
            if name not in used and re.search(r"\.\d+\.", name)
            if not re.search(self.family.strays, name) and not name.startswith("head:")
        ]
        if unused:
            logger.warning("config.json has no place for %s; not loaded.", some_of(unused))

    def _find(self, name: str) -> str | None:
        bare = name.removeprefix(self.family.prefix)
        others = (layout.prefix + bare for layout in self.family.heads.values() if layout.prefix)
        spellings = (name, bare, *others)
        return next((spelling for spelling in spellings if spelling in self.stored), None)

    def _equal(self, first: str, second: str) -> bool:
        return first == second or torch.equal(self._read(first), self._read(second))

    def _load(self, source: Source, blank: Tensor, shared: Tensor | None, halved: bool) -> Tensor:
        if shared is not None:
            return shared
        if not source:
            tensor = torch.zeros(blank.shape) if blank.is_meta else blank
        else:
            parts = [self._read(name, halved) for name in source]
            tensor = torch.cat(parts) if len(parts) > 1 else parts[0].reshape(blank.shape)
        if not isinstance(blank, nn.Parameter):
            return tensor
        trained = bool(source) and self.family.frozen_bias not in source
        return nn.Parameter(tensor.contiguous(), requires_grad=trained)

    def _read(self, name: str, halved: bool = True) -> Tensor:
        tensor = self.stored[name].read()
        if not tensor.is_floating_point():
            raise CrossheadError(
                f"the tensor {name} holds {tensor.dtype}. Use the checkpoint's floating-point "
                "version; Crosshead quantises as it loads."
            )
        tensor = tensor.T if name.endswith(self.family.transposed) else tensor
        return tensor if halved and tensor.dtype is torch.bfloat16 else tensor.float()
