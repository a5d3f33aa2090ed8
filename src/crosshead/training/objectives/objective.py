"""What all objectives share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.saving import Contents, contents_of
from ...declarations.training import Settings
from ...errors import CrossheadError, logger
from ...evaluation.examples import Example
from ...nn import Packed
from ...nn.heads import Head
from ...runtime.gradients import cross_entropy
from ...runtime.training_kernels import suits
from ...tasks.framing import reading_limit
from ...tasks.notes import Notes
from ...text.characters import checked
from ...text.tokenizer import Pieces, Tokenizer, Tokens
from ..data.corpus import Split, rows_counted

if TYPE_CHECKING:
    from ..._kernels import Engine


Ids = NDArray[numpy.int32]
EMPTY = numpy.zeros(0, numpy.int32)


@dataclass(slots=True)
class Unit:
    """One sequence to learn from. Arrays take a tenth of the memory of lists."""

    ids: Ids
    targets: Ids  # one for each term of the loss
    wanted: Ids  # the tokens whose outputs are scored
    segments: Ids
    example: int = 0  # the index of the example that it is a window of

    @property
    def size(self) -> int:
        """The tokens that this unit counts for in a batch."""
        return max(len(self.ids), len(self.targets))


def unit(tokens: Tokens, targets: Iterable[int], wanted: Iterable[int] | None = None) -> Unit:
    def array(numbers: Iterable[int] | None) -> Ids:
        return EMPTY if numbers is None else numpy.fromiter(numbers, numpy.int32)

    segments = tokens.segments if any(tokens.segments) else None
    return Unit(array(tokens.ids), array(targets), array(wanted), array(segments))


class Objective(ABC):
    """How one task is learned. The training loop knows nothing else of the task."""

    name: ClassVar[str]
    head: ClassVar[type[Head]]
    default_model: str  # to start from
    own_settings: ClassVar[tuple[str, ...]] = ()  # of those that not every task takes
    has_linear_probe = False  # whether its head can be fitted on a frozen body without steps
    scratch_body: str = "encoder"
    measure: str | None = None  # what `count_correct` adds up to; with None, the loss alone judges
    compares_units = False  # whether the loss sets the units of a batch against each other

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine: Engine | None = None
        self.notes = Notes()
        self.too_long = 0

    def prepare(self, train: Split, valid: Split | None) -> list[set[str]]:
        """Check and tidy the examples, in place. Returns each training example's classes."""
        return [set()] * len(train.examples)

    def head_options(self) -> dict[str, Any]:
        """The arguments of a new head that depend on the data, such as its labels."""
        return {}

    def generation_settings(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """The `task_specific_params` that the trained model needs."""
        return {}

    def manifest_entries(self) -> dict[str, Any]:
        """Extra entries for the trained model's manifest."""
        return {}

    def finish(self, model: Head) -> None:
        """Turn the model that was trained into the one that predicts."""
        return

    def load(self, checkpoint: Checkpoint) -> Head:
        """The checkpoint under this objective's head."""
        return checkpoint.model(self.head)

    def ready(self, model: Head) -> None:
        """Give the model whatever `outputs` needs of it."""
        return

    def added_tokens(self, first: Unit, one: Unit) -> int:
        """What a unit adds to the work of a pass that begins with `first`."""
        return one.size

    def contents(self, model: Head, tokenizer: Tokenizer) -> Contents:
        """What a folder holds of the model."""
        return contents_of(model, tokenizer)

    def order(
        self, units: Sequence[Unit], random: numpy.random.Generator, learning: bool
    ) -> NDArray[Any]:
        """The order of the units in one pass over them, to learn or else to validate."""
        return random.permutation(len(units))

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        """Set the checkpoint to train. Raises if its body cannot carry the head."""
        self.checkpoint, self.tokenizer, self.device = checkpoint, tokenizer, device
        self.limit = reading_limit(checkpoint.config, tokenizer)
        self.limit = min(self.limit, self.settings["max_tokens"] or self.limit)

    @abstractmethod
    def units(self, example: Example) -> Iterator[Unit]: ...

    def all_units(self, split: Split) -> list[Unit]:
        found, self.too_long, self.notes = [], 0, Notes()
        for index, example in enumerate(split.examples):
            try:
                for one in self.units(example):
                    one.example = index
                    found.append(one)
            except CrossheadError as error:
                raise split.error_at(example, "{}", error) from error
        if self.too_long:
            logger.warning(
                "%s: sequences of over %d tokens are cut short or left out, in %s.",
                *(split.table.name, self.limit, rows_counted(self.too_long)),
            )
        for warning in self.notes.fields()["warnings"]:
            logger.warning("%s: %s", split.table.name, warning)
        if not found:
            raise CrossheadError(f"{split.table.name} holds nothing that the model can learn from.")
        return found

    def tokenize(self, text: str) -> Pieces:
        pieces = self.tokenizer.split(checked(text))
        self.notes.unknown |= dict.fromkeys(self.tokenizer.unknown_characters(text, pieces))
        if max(pieces.ids, default=0) >= self.checkpoint.config.vocab_size:
            raise CrossheadError(
                f"the tokenizer of {self.checkpoint.name} gives a token that the model lacks. "
                "Use the tokenizer that it was trained with."
            )
        return pieces

    def augmented(self, one: Unit, random: numpy.random.Generator) -> Unit:
        """The unit after any random augmentation, such as masking, for one step."""
        return one

    @abstractmethod
    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        """Logits, with a row for each target."""

    def targets(self, units: Sequence[Unit]) -> Tensor:
        return self.joined([one.targets for one in units])

    def loss(self, logits: Tensor, targets: Tensor, smoothing: float, scale: float) -> Tensor:
        """The loss summed over the rows, times `scale`. It may overwrite the logits."""
        if self.engine and suits(logits):
            return cross_entropy(self.engine, logits, targets, smoothing, scale)
        return scale * functional.cross_entropy(
            logits.float(), targets, reduction="sum", label_smoothing=smoothing
        )

    def count_correct(self, logits: Tensor, targets: Tensor) -> tuple[int, int]:
        """The metric's numerator and denominator, which can be summed over batches."""
        return int((logits.argmax(dim=-1) == targets).sum()), len(targets)

    def joined(self, arrays: Sequence[NDArray[Any]]) -> Tensor:
        return torch.from_numpy(numpy.concatenate(arrays)).to(self.device, torch.long)

    def packed(self, units: Sequence[Unit]) -> tuple[Tensor, Packed, Tensor | None]:
        """Ids, layout and segments, as a head takes them."""
        segments = None
        if self.checkpoint.config.segments > 1 and len(units[0].segments):
            segments = self.joined([one.segments for one in units])
        ids = self.joined([one.ids for one in units])
        return ids, Packed([len(one.ids) for one in units]), segments

    def wanted_rows(self, units: Sequence[Unit], layout: Packed) -> Tensor:
        starts = layout.starts.tolist()
        return self.joined([one.wanted + start for one, start in zip(units, starts, strict=True)])

    def end_token(self) -> int:
        """The end-of-sequence token, at which the model's generation stops."""
        checkpoint = self.checkpoint
        for found in (
            checkpoint.generation.get("eos_token_id"),
            checkpoint.settings.get("eos_token_id"),
            checkpoint.config.end_token,
            self.tokenizer.special_id("eos"),
        ):
            if found not in (None, []):
                return found[0] if isinstance(found, list) else found
        raise self.unsuitable("has no token that ends a text", "another model")

    def unsuitable(self, reason: str, cure: str) -> CrossheadError:
        return CrossheadError(
            f"{self.checkpoint.name} {reason}, so it cannot learn to {self.name}. Choose {cure}."
        )
