"""Keeps a model's packed matrices and 16-bit tables, so that it is quantised only once."""

import ctypes
import hashlib
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy
import torch
from torch import nn

from ..checkpoints.filling import Source
from ..nn.primitives import Embedding, Linear, Projection
from . import kernels
from .cache_file import Block, map_blocks, write_blocks
from .cache_folder import SUFFIX, cache_folder, make_room
from .int8_primitives import QuantisedLinear
from .vocabulary import QuantisedEmbedding, QuantisedProjection, Vocabulary, VocabularyEmbedding

if TYPE_CHECKING:
    from .._kernels import Engine

SMALLEST = 16 * 2**20  # bytes; a smaller model is quantised in no time


@cache
def code_version() -> str:
    """Changes with any code that could read or round a weight in another way."""
    package = Path(__file__).parent.parent
    sources = (
        path
        for part in ("checkpoints", "nn", "runtime")
        for path in package.glob(f"{part}/**/*.py")
    )
    digest = hashlib.sha256()
    for path in [Path(kernels.extension().__file__), *sorted(sources)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


class WeightCache:
    """For one loading of one model. Whatever goes wrong with the file only costs time."""

    def __init__(self, engine: "Engine", bits: int, name: str, identity: str) -> None:
        """`identity` differs whenever the weights may."""
        key = f"{identity} {bits} {kernels.instruction_set()} {code_version()}"
        digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24]
        label = re.sub(r"[^\w-]+", "_", Path(name).name or name, flags=re.ASCII)[:80]
        self._engine, folder = engine, cache_folder()
        self._path = folder and folder / f"{label}.int{bits}-{digest}{SUFFIX}"
        self._blocks = map_blocks(self._path) if self._path else None
        self._tables: dict[Source, QuantisedEmbedding] = {}  # so that tied weights stay one
        self._vocabularies: dict[Source, Vocabulary] = {}  # likewise
        self._new: dict[str, Block] = {}

    def restore(self, blank: nn.Module, path: str, weight: Source) -> nn.Module | None:
        """The quantised module for one that has no weights yet, if the cache has it."""
        if self._blocks is None:
            return None
        has_table = f"{weight} rows" in self._blocks
        if type(blank) is Embedding and has_table:
            return self._table(weight, len(blank.weight))
        if type(blank) is Embedding:
            return VocabularyEmbedding(self._vocabulary(weight, blank.weight))
        if type(blank) is Projection and path not in self._blocks:
            return self._vocabulary(weight, blank.weight)
        if type(blank) is Projection:
            table = self._table(weight, len(blank.weight)) if has_table else None
            return QuantisedProjection(blank, table, self._engine, self._blocks[path])
        if type(blank) is Linear:
            return QuantisedLinear(blank, self._engine, packed=self._blocks[path])
        return None

    def _vocabulary(self, weight: Source, blank: torch.Tensor) -> Vocabulary:
        if weight not in self._vocabularies and self._blocks:
            packed = self._blocks[f"{weight} matrix"]
            self._vocabularies[weight] = Vocabulary(blank, self._engine, packed)
        return self._vocabularies[weight]

    def _table(self, weight: Source, count: int) -> QuantisedEmbedding:
        if weight not in self._tables and self._blocks:
            rows, steps = (
                torch.from_numpy(self._blocks[f"{weight} {x}"]) for x in ("rows", "steps")
            )
            rounded = rows.view(torch.int16).view(count, -1), steps.view(torch.float32)[:, None]
            self._tables[weight] = QuantisedEmbedding(rounded)
        return self._tables[weight]

    def keep(self, module: nn.Module, path: str, weight: Source) -> None:
        """Note a module that has just been quantised."""
        module = module.projection if isinstance(module, VocabularyEmbedding) else module
        if isinstance(module, QuantisedLinear):
            address, size = module.matrix.memory
            name = f"{weight} matrix" if isinstance(module, Vocabulary) else path
            self._new[name] = numpy.ctypeslib.as_array(
                (ctypes.c_uint8 * size).from_address(address)
            )
        table = module.table if isinstance(module, QuantisedProjection) else module
        if isinstance(table, QuantisedEmbedding):
            for part in ("rows", "steps"):
                self._new[f"{weight} {part}"] = (
                    getattr(table, part).numpy().ravel().view(numpy.uint8)
                )

    def save(self) -> None:
        """Write what was kept, while the model that owns that memory is still there."""
        size = sum(map(len, self._new.values()))
        with suppress(OSError):
            if self._path and size >= SMALLEST and make_room(self._path.parent, size):
                write_blocks(self._path, self._new)
        self._new = {}
