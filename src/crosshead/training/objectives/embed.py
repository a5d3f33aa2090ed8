"""Embeddings: a query picks out its passage, or a pair's cosine follows its score."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.saving import Contents, contents_of
from ...checkpoints.sentence_modules import SentenceModules
from ...checkpoints.sentence_saving import add_modules
from ...checkpoints.weights import open_file
from ...declarations.embed import EMBED
from ...errors import OptionError
from ...evaluation.examples import Example
from ...evaluation.labels import as_number
from ...nn import Decoder, EncoderDecoder, Packed
from ...nn.heads import Head
from ...nn.pooling import Pooling, pool
from ...nn.stacks import Body
from ...runtime.batching import batches, token_budget
from ...tasks.framing import filled
from ...tasks.retrieval_prompts import retrieval_prompts
from ...text.tokenizer import Tokenizer
from ..data.corpus import Split
from ..data.negatives import clustered, nearest_passages
from .objective import EMPTY, Ids, Objective, Unit

SCALE = 20.0  # of a cosine, to make a logit
POOLINGS: dict[str, Pooling] = {"mean": "mean", "cls": "first", "lasttoken": "last"}
NEIGHBOURS_FILE = "neighbours.safetensors"  # beside the run's initial model
MOST_NEGATIVES = 4  # of one row
SHARED_QUERIES = 5  # that go into a batch together, where their passage is then read once
MOST_MINED = 50_000  # passages


@dataclass(slots=True)
class Pair(Unit):
    """Its `ids` are not tokens but texts' numbers: a query, its passage, and any wrong ones."""

    cost: int = 0
    score: float = 0.0

    @property
    def size(self) -> int:
        return self.cost


class Embedding(Objective):
    name = "embed"
    head = Head
    default_model = EMBED.defaults({}).names[0]
    own_settings = ("pair_column", "label_column")
    compares_units = True
    modules = SentenceModules(steps=[None])  # of a model from scratch

    def prepare(self, train: Split, valid: Split | None) -> list[set[str]]:
        self._scored = train.examples[0].expected != ()
        self._numbers: dict[tuple[str, str], int] = {}  # of each text, with its prompt
        self._tokens: list[Ids] = []
        self._answers: dict[int, set[int]] = {}  # each query's right passages
        self._neighbours: Tensor | None = None
        for split in filter(None, (train, valid)):
            if not isinstance(split.examples[0].input, tuple):
                raise OptionError(
                    "embed learns from pairs of texts. Give {column} and {pair_column}."
                )
            if (split.examples[0].expected != ()) != self._scored:
                raise OptionError("Only one of the two files has scores. Choose another {valid}.")
        different = {one.expected if self._scored else one.input[1] for one in train.examples}
        if len(different) < 2 and not train.examples[0].detail:
            kind = "score" if self._scored else "passage"
            raise train.error_at(train.examples[0], "every row has this {}. Add others.", kind)
        return super().prepare(train, valid)

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        super().attach(checkpoint, tokenizer, device)
        modules = checkpoint.sentence_modules()
        self._prompts = (modules.prompt,) * 2 if self._scored else retrieval_prompts(checkpoint)
        pools_all = modules.pools_prompt or not any(self._prompts)
        if len(modules.pooling) > 1 or modules.pooling[0] not in POOLINGS or not pools_all:
            raise self.unsuitable("pools in a way that training lacks", "another model")
        limit = min(modules.limit or self.limit, checkpoint.config.max_positions)
        named = dict(zip(("query", "document"), self._prompts, strict=True))
        self.modules = replace(
            modules, limit=limit, prompts=modules.prompts | ({} if self._scored else named)
        )
        self.limit = min(limit, self.settings["max_tokens"] or limit)
        if (checkpoint.folder / NEIGHBOURS_FILE).exists():
            self._neighbours = dict(open_file(checkpoint.folder / NEIGHBOURS_FILE))["of"].read()

    def load(self, checkpoint: Checkpoint) -> Head:
        return Head(checkpoint.body())

    def ready(self, model: Head) -> None:
        if isinstance(model.body, EncoderDecoder):  # its decoder gets no gradient
            for unused in set(model.parameters()) - set(model.body.encoder.parameters()):
                unused.requires_grad_(False)

    def contents(self, model: Head, tokenizer: Tokenizer) -> Contents:
        contents = contents_of(model.body, tokenizer)
        add_modules(contents, self.modules, model.body.config.width)
        return contents

    def all_units(self, split: Split) -> list[Unit]:
        self._uses: dict[int, int] = {}
        return super().all_units(split)

    def units(self, example: Example) -> Iterator[Unit]:
        query, passages = (
            example.input[0],
            [example.input[1], *(example.detail or ())[:MOST_NEGATIVES]],
        )
        numbers = [self._number(query, 0), *(self._number(text, 1) for text in passages)]
        sizes = [len(self._tokens[number]) for number in numbers]
        uses = self._uses[numbers[1]] = self._uses.get(numbers[1], -1) + 1
        cost = sum(sizes) - sizes[1] * bool(uses % SHARED_QUERIES)
        self._answers.setdefault(numbers[0], set()).add(numbers[1])
        ids, score = (
            numpy.array(numbers, numpy.int32),
            as_number(example.expected) if self._scored else 0,
        )
        yield Pair(ids, ids[1:2], EMPTY, EMPTY, cost=cost, score=score)

    def _number(self, text: str, side: int) -> int:
        if (key := (self._prompts[side], text)) not in self._numbers:
            text = "".join(key).strip()
            ids = self.tokenize(text.lower() if self.modules.lower_case else text).ids
            room = self.limit - self.tokenizer.frame_size(1)
            self.too_long += len(ids) > room
            framed = filled(self.tokenizer, self.tokenizer.frame(ids[:room]))
            self._numbers[key] = len(self._tokens)
            self._tokens.append(numpy.array(framed.ids, numpy.int32))
        return self._numbers[key]

    def mine(
        self, body: Body, units: Sequence[Unit], deadline: float
    ) -> dict[str, dict[str, Tensor]]:
        """Find the passages that `body` takes for alike. Returns the file that `attach` reads."""
        if self._scored:
            return {}
        numbers = list(dict.fromkeys(int(one.ids[1]) for one in units))[:MOST_MINED]
        vectors: list[tuple[Sequence[int], Tensor]] = []
        for batch in batches(
            [len(self._tokens[one]) for one in numbers], token_budget(self.device)
        ):
            with torch.no_grad():
                vectors.append((batch, self._vectors(body, [numbers[at] for at in batch]).cpu()))
            if time.monotonic() > deadline:
                break
        read = torch.tensor([numbers[at] for batch, _ in vectors for at in batch])
        return {
            NEIGHBOURS_FILE: {"of": nearest_passages(read, torch.cat([own for _, own in vectors]))}
        }

    def order(
        self, units: Sequence[Unit], random: numpy.random.Generator, learning: bool
    ) -> NDArray[Any]:
        passages, neighbours = (
            [int(one.ids[1]) for one in units],
            self._neighbours if learning else None,
        )
        return clustered(passages, SHARED_QUERIES, neighbours, random)

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        """Each query's logit for each passage of the batch, or each scored pair's."""
        queries, passages = [int(one.ids[0]) for one in units], passages_of(units)
        rows = {number: row for row, number in enumerate(dict.fromkeys([*queries, *passages]))}
        vectors = self._vectors(model.body, list(rows))
        left, right = (vectors[[rows[number] for number in side]] for side in (queries, passages))
        logits = SCALE * left @ right.T
        if self._scored:
            return logits.gather(1, self._columns(units)[:, None])[:, 0]
        # Another right passage of the query is no negative, and nor is the query's own text.
        hidden = [
            [
                number != one.ids[1] and (number == query or number in self._answers[query])
                for number in passages
            ]
            for query, one in zip(queries, units, strict=True)
        ]
        return logits.masked_fill(torch.tensor(hidden, device=self.device), -1e4)

    def targets(self, units: Sequence[Any]) -> Tensor:
        if self._scored:
            return torch.tensor([one.score for one in units], device=self.device)
        return self._columns(units)

    def loss(self, logits: Tensor, targets: Tensor, smoothing: float, scale: float) -> Tensor:
        if not self._scored:
            return scale * functional.cross_entropy(logits.float(), targets, reduction="sum")
        # CoSENT: a pair with a lower score should have a lower cosine, whatever the scores' range.
        inversions = (logits[:, None] - logits)[targets[:, None] < targets].float()
        return scale * len(targets) * functional.pad(inversions, (0, 1)).logsumexp(dim=0)

    def _columns(self, units: Sequence[Unit]) -> Tensor:
        columns = {number: column for column, number in enumerate(passages_of(units))}
        return torch.tensor([columns[int(one.ids[1])] for one in units], device=self.device)

    def _vectors(self, body: Body, numbers: Sequence[int]) -> Tensor:
        """These texts' vectors, as the `embed` task makes them, at length 1."""
        ids = self.joined([self._tokens[number] for number in numbers])
        layout = Packed([len(self._tokens[number]) for number in numbers])
        stack = body.encoder if isinstance(body, EncoderDecoder) else body
        hidden = stack(ids, tgt_mask=layout) if isinstance(stack, Decoder) else stack(ids, layout)
        vectors = pool(hidden.float(), ids, layout, POOLINGS[self.modules.pooling[0]])
        for dense in self.modules.steps:
            vectors = functional.normalize(vectors) if dense is None else dense.applied(vectors)
        return functional.normalize(vectors[:, : self.modules.dimensions])


def passages_of(units: Sequence[Unit]) -> list[int]:
    return list(dict.fromkeys(number for one in units for number in one.ids[1:].tolist()))
