"""Sequence to sequence: the encoder takes the source, and the decoder predicts the target."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.defaults import first_available
from ...declarations.translation_models import T5_SMALL, default_translators
from ...errors import CrossheadError, Message, logger
from ...evaluation.examples import Example
from ...nn import EncoderDecoder, LanguageModel, Packed
from ...tasks import directions
from ...tasks.generation_settings import GenerationSettings
from ...text.characters import checked
from ...text.languages import ENGLISH, KNOWN, language, with_file_languages
from ...text.placeholders import PLACEHOLDERS
from ...text.tokenizer import Tokenizer
from ..data.corpus import Split
from .objective import Objective, Unit, unit

OFTEN = 5  # times that a piece of markup must occur for a model to learn it
MOST_MARKUP = 1000


class Seq2Seq(Objective):
    head = LanguageModel
    scratch_body = "encoder-decoder"
    measure: str | None = "token accuracy"
    own_settings: ClassVar[tuple[str, ...]] = ("label_column", "target_file", "valid_target_file")
    prefix = ""
    may_cut = True  # whether what is left of too long an example is still right

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        super().attach(checkpoint, tokenizer, device)
        if checkpoint.family.build is not EncoderDecoder:
            raise self.unsuitable("is not an encoder-decoder", "a T5, BART or Marian checkpoint")
        (self._start,) = GenerationSettings(checkpoint, {}, {}).start()
        self._end = self.end_token()
        self._sides = tokenizer, tokenizer  # for the source and for the target

    def units(self, example: Example) -> Iterator[Unit]:
        tokenizer, other = self._sides
        source = self.tokenize(self.prefix + example.input).ids
        target = other.frame(other.target_ids(checked(example.expected))).ids
        target += [self._end] * (target[-1:] != [self._end])
        room = self.limit - tokenizer.frame_size(1)
        if len(source) > room or len(target) > self.limit:
            self.too_long += 1
            if not self.may_cut:
                return
        if (framed := tokenizer.frame(source[:room])).ids:
            yield unit(framed, target[: self.limit])

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        src, src_layout, _ = self.packed(units)
        tgt_layout = Packed([len(one.targets) for one in units])
        shifted = self.targets(units).roll(1)
        shifted[tgt_layout.starts] = self._start
        return model(src, shifted, src_layout, tgt_layout)


class Translating(Seq2Seq):
    name = "translate"
    own_settings = ("source", "target", "prefix", *Seq2Seq.own_settings)
    may_cut = False

    def prepare(self, train: Split, valid: Split | None) -> list[set[str]]:
        given = {"source": self.settings["source"], "target": self.settings["target"]}
        names = train.columns.names
        if self.settings["target_file"]:
            given = with_file_languages(given, train.table.path, Path(self.settings["target_file"]))
        elif len(names) == 2 and all(name.lower() in KNOWN for name in names):  # de and en, say
            given = {way: given[way] or name for way, name in zip(given, names, strict=True)}
            logger.info("Learning to translate %s into %s.", *map(language, given.values()))
        self._source, self._target = given.get("source"), given.get("target")
        self._pair = [language(one) if one else None for one in (self._source, self._target)]
        matches = (PLACEHOLDERS.finditer(example.input) for example in train.examples)
        found = Counter(one[0] for own in matches for one in own).most_common(MOST_MARKUP)
        self._markup = sorted(one for one, count in found if count >= OFTEN)
        return super().prepare(train, valid)

    @property
    def default_model(self) -> str:  # type: ignore[override]
        pair = {"source": self._source, "target": self._target, "prefix": self.settings["prefix"]}
        return first_available(*default_translators(pair))

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        super().attach(checkpoint, tokenizer, device)
        self._languages: list[int] | None = None
        offered = directions.Directions(checkpoint, tokenizer)
        stated = [KNOWN.get(str(own).lower()) for own in offered.own]
        if offered.languages:
            stated = list(offered.default_pair())
        start, end = (given or own for given, own in zip(self._pair, stated, strict=True))
        if end and not start and end != ENGLISH:
            start = ENGLISH
        self._key = f"translation_{start.code}_to_{end.code}" if start and end else "translation"
        try:
            self.prefix, self._search_settings, languages = offered.find(self._source, self._target)
            if languages:
                self._languages = list(languages)
                self._sides = (
                    tokenizer.in_language(languages[0]),
                    tokenizer.in_language(languages[1]),
                )
        except CrossheadError:  # a direction that is new to the model
            if offered.languages or (offered.targets and self.settings["prefix"] is None):
                raise
            self._search_settings = next(iter(offered.declared.values()), offered.default).settings
        if offered.prompted and not self.prefix:
            self.prefix = f"translate {start} to {end}: " if start and end else "translate: "
        self.prefix = self.prefix if self.settings["prefix"] is None else self.settings["prefix"]

    def generation_settings(self, checkpoint: Checkpoint) -> dict[str, Any]:
        if self._key == "translation":
            logger.info(
                Message(
                    "The model does not know its languages. {source} and {target} would name them."
                )
            )
        return {self._key: {**self._search_settings, "prefix": self.prefix, "min_length": 0}}

    def manifest_entries(self) -> dict[str, Any]:
        return {"learned_markup": self._markup, "language_tokens": self._languages}


class Summarizing(Seq2Seq):
    name = "summarize"
    default_model = T5_SMALL
    own_settings = ("prefix", *Seq2Seq.own_settings)

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        super().attach(checkpoint, tokenizer, device)
        default = directions.summary_direction(checkpoint).prefix
        self.prefix = default if self.settings["prefix"] is None else self.settings["prefix"]

    def generation_settings(self, checkpoint: Checkpoint) -> dict[str, Any]:
        # How long a summary should be is now for the examples to say.
        own = {"prefix": self.prefix, "min_length": 0, "max_length": self.limit + 1}
        default = checkpoint.task_parameters.get("summarization", {})
        return {"summarization": {**default, **own, "length_penalty": 1.0}}
