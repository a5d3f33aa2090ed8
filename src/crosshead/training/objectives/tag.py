"""A tag for each word, learned at the word's first token."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from ...evaluation.examples import Example
from ...nn import TokenClassifier
from ...tasks.framing import tag_windows
from ...text.characters import Composed
from ...text.entities import OUTSIDE, group, marks_entities
from ...text.words import given_words
from ..data.corpus import Split
from .classify import MAX_CLASSES
from .objective import Objective, Unit, unit


class Tagging(Objective):
    name = "tag"
    head = TokenClassifier
    default_model = "distilbert/distilbert-base-uncased"
    own_settings = ("label_column",)
    has_linear_probe = True

    def prepare(self, train: Split, valid: Split | None) -> list[set[str]]:
        tags = {tag for example in train.examples for tag in example.expected}
        if not 2 <= len(tags) <= MAX_CLASSES:
            raise train.error_at(
                train.examples[0],
                "the file has {:,} different tag{}, where 2 to {:,} are needed. Mend it, or choose "
                "another {label_column}.",
                *(len(tags), "s" * (len(tags) > 1), MAX_CLASSES),
            )
        entities = marks_entities(tags)

        def kinds(own: Sequence[str]) -> set[str]:
            return {kind for kind, _ in group(own, entities)}

        known = kinds(list(tags))
        for example in valid.examples if valid else ():
            if valid and (new := kinds(example.expected) - known):
                raise valid.error_at(
                    example,
                    "the tag {!r} is not in {}, so it cannot be learned. Mend it, or add examples "
                    "of it there.",
                    *(min(new), train.table.name),
                )
            tags.update(example.expected)
        self.labels = sorted(tags, key=lambda tag: (tag != OUTSIDE, tag[2:] * entities, tag))
        self._indices = {label: index for index, label in enumerate(self.labels)}
        self._outside = self._indices.get(OUTSIDE, -1)
        self.measure = "word F1" if OUTSIDE in tags else "accuracy"
        return [kinds(example.expected) for example in train.examples]

    def head_options(self) -> dict[str, Any]:
        return {"labels": self.labels}

    def units(self, example: Example) -> Iterator[Unit]:
        composed = Composed(example.input.text)
        bounds = [(composed.own_offset(a), composed.own_offset(b)) for a, b in example.input.bounds]
        ids, spans = self.tokenize(composed.text)
        tags = {start: tag for (start, _), tag in zip(bounds, example.expected, strict=True)}
        words = given_words(bounds, spans)
        firsts = [word.token for word in words]
        for tokens, (_, owned), shift in tag_windows(self.tokenizer, self.limit, ids):
            if own := words[bisect_left(firsts, owned.start) : bisect_left(firsts, owned.stop)]:
                targets = (self._indices[tags[word.start]] for word in own)
                yield unit(tokens, targets, (word.token + shift for word in own))

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        ids, layout, segments = self.packed(units)
        return model(ids, layout, segments)[self.wanted_rows(units, layout)]

    def count_correct(self, logits: Tensor, targets: Tensor) -> tuple[int, int]:
        given = logits.argmax(dim=-1)
        inside = targets != self._outside
        right = int(((given == targets) & inside).sum())
        return 2 * right, int(inside.sum() + (given != self._outside).sum())
