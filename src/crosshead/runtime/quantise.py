"""Swaps each plain primitive for its quantised one. Any other module, a subclass too, stays."""

from typing import TYPE_CHECKING

from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from ..nn import Decoder, Encoder
from ..nn.attention import Attend
from ..nn.positions import RotaryPositions
from ..nn.primitives import Embedding, Linear, Norm, Projection
from .attention import Float32FusedAttend, FusedAttend
from .int8_primitives import FusedNorm, FusedRotary, QuantisedLinear
from .outliers import Outliers
from .replay import Replay
from .vocabulary import QuantisedEmbedding, QuantisedProjection, Vocabulary, VocabularyEmbedding

if TYPE_CHECKING:
    from .._kernels import Engine

LARGE_VOCABULARY = 2**24  # weights


class Quantiser:
    """Converts a model one module at a time, each after its children."""

    def __init__(self, engine: "Engine", rotary: bool = False, bits: int = 8) -> None:
        self._bits = bits
        self._rotary = rotary
        self._vocabularies = WeakIdKeyDictionary()
        self._outliers = Outliers() if rotary else None
        self._engine = engine
        self._tables = WeakIdKeyDictionary()  # so that tied weights stay one

    def int8(self, module: nn.Module, path: str = "") -> nn.Module:
        if type(module) is Linear:
            outliers = self._outliers.inputs(path, module.weight) if self._outliers else ()
            return QuantisedLinear(module, self._engine, outliers, bits=self._bits)
        if type(module) is Projection and self._is_one_matrix(module):
            if module.bias is None:
                return self._vocabulary(module.weight)
            return QuantisedProjection(module, None, self._engine)
        if type(module) is Embedding and path.endswith("tokens") and self._is_one_matrix(module):
            return VocabularyEmbedding(self._vocabulary(module.weight))
        if type(module) is Projection:
            return QuantisedProjection(module, self._table(module.weight), self._engine)
        if type(module) is Norm:
            return FusedNorm(module, self._engine)
        if type(module) is RotaryPositions:
            return FusedRotary(module, self._engine)
        if type(module) is Attend:
            return FusedAttend(module, self._engine)
        if type(module) is Embedding:
            return self._table(module.weight)
        if type(module) is nn.Dropout:
            return nn.Identity()
        if type(module) in (Encoder, Decoder):
            vars(module)["_run"] = Replay(self._engine)
        return module

    def float32(self, module: nn.Module, path: str = "") -> nn.Module:
        """The model keeps its parameters, and still trains, saves and moves to another device."""
        if type(module) in (Linear, Projection, Embedding):
            return module.float()
        return Float32FusedAttend(module, self._engine) if type(module) is Attend else module

    def _is_one_matrix(self, vocabulary: Embedding | Projection) -> bool:
        """Whether it does without a 16-bit table, which would be a fifth of a small decoder."""
        return self._bits == 4 or (self._rotary and vocabulary.weight.numel() >= LARGE_VOCABULARY)

    def _vocabulary(self, weight: Tensor) -> Vocabulary:
        if weight not in self._vocabularies:
            self._vocabularies[weight] = Vocabulary(weight, self._engine)
        return self._vocabularies[weight]

    def _table(self, weight: Tensor) -> QuantisedEmbedding:
        if weight not in self._tables:
            self._tables[weight] = QuantisedEmbedding(weight)
        return self._tables[weight]
