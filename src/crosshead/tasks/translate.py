"""Translation with an encoder-decoder."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError
from ..nn import EncoderDecoder, LanguageModel
from ..runtime.settings import Runtime
from ..text.tokenizer import checked
from .directions import T5_SMALL, Directions
from .generation_settings import GenerationSettings
from .task import Plan
from .writer import Generation, Writer


class Translator(Writer):
    """Options: `source`, `target`, `beams`, `max_new_tokens` and the other search settings."""

    name = "translate"
    default_model = T5_SMALL

    def __init__(
        self,
        checkpoint: Checkpoint,
        runtime: Runtime,
        source: str | None = None,
        target: str | None = None,
    ) -> None:
        checkpoint.require(LanguageModel)
        if checkpoint.family.build is not EncoderDecoder:
            raise CrossheadError(
                f"{checkpoint.name} is not an encoder-decoder, so it cannot translate. "
                "Choose a T5, Marian or BART checkpoint."
            )
        super().__init__(checkpoint, runtime)
        self._directions = Directions(checkpoint, self.tokenizer)
        self._source, self._target = source, target

    def _planner(
        self, source: str | None = None, target: str | None = None, **arguments: Any
    ) -> Callable[[str], Plan[Generation]]:
        prefix, specific = self._directions.find(source or self._source, target or self._target)
        settings = GenerationSettings(self.name, self._checkpoint, specific, **arguments)
        return partial(self._plan, prefix, settings)

    def _plan(self, prefix: str, settings: GenerationSettings, text: str) -> Plan[Generation]:
        if not checked(text).strip():
            return Generation(text=text)
        tokens = self.tokenizer.encode(prefix + text, limit=self._limit)
        self._check_ids(tokens.ids)
        (output,) = yield [
            settings.request(tuple(tokens.ids), settings.start(), 3 * len(tokens.ids) + 64)
        ]
        cut = ("The translation reached its length limit. Raise max_new_tokens.",)
        return Generation(
            text=self.tokenizer.decode(output.tokens),
            score=output.score,
            finish_reason=output.finish_reason,
            truncated=tokens.truncated,
            warnings=self._unread(tokens.truncated) + cut * (output.finish_reason == "length"),
        )
