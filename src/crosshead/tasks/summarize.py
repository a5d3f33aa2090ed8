"""Summaries of documents of any length."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..nn import LanguageModel
from ..text.sentences import passages
from ..text.tokenizer import checked
from .directions import summary_direction
from .generation_settings import SEARCH_OPTIONS, GenerationSettings
from .generation_task import Generation, GenerationTask, generation
from .notes import Notes
from .plans import Plan

DEFAULT_NEW_TOKENS = 256  # tokens, where neither the caller nor the checkpoint sets a limit


class Summarizer(GenerationTask):
    """A long document is summarised passage by passage, a paragraph for each. While those together
    are longer than the model can read, or than `max_new_tokens`, they are summarised in turn."""

    name = "summarize"
    options = ("prefix", *SEARCH_OPTIONS)

    @staticmethod
    def default_model(**options: Any) -> str:
        return "facebook/bart-large-cnn"

    def _load(self) -> LanguageModel:
        self._require_encoder()
        return super()._load()

    def _planner(self, **options: Any) -> Callable[[str], Plan[Generation]]:
        prefix, specific = summary_direction(self._checkpoint)
        prefix = checked(options.get("prefix", prefix))
        settings = GenerationSettings(self._checkpoint, specific, options)
        return partial(self._plan, prefix, settings, options.get("max_new_tokens", self._limit))

    def _plan(
        self, prefix: str, settings: GenerationSettings, most: int, text: str
    ) -> Plan[Generation]:
        notes = Notes()
        length = len(self._split(text, notes).ids)
        if not text.strip():
            return generation("", [], notes)
        room = self._limit - len(self.tokenizer.encode(prefix).ids)
        while True:
            # Sentences take a few more or fewer tokens together than apart.
            parts = (
                [text] if length <= room else passages(text, self.tokenizer, max(room * 9 // 10, 2))
            )
            sources = [self._source(prefix + part, notes) for part in parts]
            requests = [
                settings.request(one, settings.start(), DEFAULT_NEW_TOKENS) for one in sources
            ]
            if length < requests[0].options.min_new_tokens:
                notes.warn(
                    "The text is shorter than this model's shortest summary, so it may invent. "
                    "Lower min_new_tokens."
                )
            outputs = yield requests
            text = "\n".join(self._written(output, notes).strip() for output in outputs)
            before, length = length, len(self._split(text).ids)
            # A model that does not shorten would never be done.
            if len(parts) == 1 or length <= most or length > before * 3 // 4:
                return generation(text, outputs, notes)
