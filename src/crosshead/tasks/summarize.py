"""Summaries of documents of any length."""

from collections.abc import Callable
from functools import partial
from typing import Unpack

from torch import nn

from ..declarations.generation import SUMMARIZE, Generation, SummarizeOptions
from ..text.sentences import passages
from ..text.tokenizer import checked
from .directions import summary_direction
from .generation_settings import GenerationSettings
from .generation_task import DEFAULT_NEW_TOKENS, GenerationTask, generation
from .notes import Notes
from .plans import Plan


class Summarizer(GenerationTask[Generation]):
    """The `summarize` task. An input is a document.

    A long one is summarised passage by passage, a paragraph for each. While those together are
    longer than the model can read, or than `max_new_tokens`, they are summarised in turn.
    """

    declaration = SUMMARIZE

    def _load(self) -> nn.Module:
        self._require_encoder()
        return super()._load()

    def _planner(self, **options: Unpack[SummarizeOptions]) -> Callable[[str], Plan[Generation]]:
        prefix, specific, _ = summary_direction(self.checkpoint)
        prefix = checked(options.get("prefix", prefix))
        settings = GenerationSettings(self.checkpoint, specific, options)
        most = options.get("max_new_tokens") or self.max_tokens
        return partial(self._plan, prefix, settings, most)

    def _plan(
        self, prefix: str, settings: GenerationSettings, most: int, text: str
    ) -> Plan[Generation]:
        notes = Notes()
        length = len(self.tokenize(text, notes).ids)
        if not text.strip():
            return generation("", [], notes)
        room = self.max_tokens - len(self.tokenizer.encode(prefix).ids)
        while True:
            # Sentences take a few more or fewer tokens together than apart.
            passage_size = max(room * 9 // 10, 2)
            parts = [text] if length <= room else passages(text, self.tokenizer, passage_size)
            sources = (self._source(prefix + part, notes) for part in parts)
            requests = [settings.request(x, settings.start(), DEFAULT_NEW_TOKENS) for x in sources]
            if length < requests[0].options.min_new_tokens:
                notes.warn(
                    "The text is shorter than this model's shortest summary, so it may invent. "
                    "Lower min_new_tokens."
                )
            outputs = yield requests
            text = "\n".join(self._written(output, notes).strip() for output in outputs)
            before, length = length, len(self.tokenize(text).ids)
            # A model that does not shorten would never be done.
            if len(parts) == 1 or length <= most or length > before * 3 // 4:
                return generation(text, outputs, notes)
