"""From a call's arguments and a checkpoint's own generation settings to a search's options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError
from ..search import Options, Request
from ..search.options import Ids
from .options import number, refuse_others, whole_number

MAX_BEAMS = 64
MAX_NEW_TOKENS = 8192

# Our arguments, and what checkpoints call them.
ARGUMENTS = {
    "beams": "num_beams",
    "max_new_tokens": "max_new_tokens",
    "min_new_tokens": "min_new_tokens",
    "length_penalty": "length_penalty",
    "early_stopping": "early_stopping",
    "no_repeat_ngram_size": "no_repeat_ngram_size",
    "repetition_penalty": "repetition_penalty",
}
# Settings that would change the output, with the value at which they do nothing.
NOT_IMPLEMENTED = {
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "guidance_scale": 1,
    "encoder_repetition_penalty": 1,
    "sequence_bias": [],
    "force_words_ids": [],
    "forced_decoder_ids": [],
    "exponential_decay_length_penalty": [],
    "watermarking_config": {},
}


class GenerationSettings:
    """Strongest first: arguments, `task_specific_params`, generation_config.json, config.json."""

    def __init__(
        self, task: str, checkpoint: Checkpoint, specific: Mapping[str, Any], **arguments: Any
    ) -> None:
        refuse_others(task, {key: one for key, one in arguments.items() if key not in ARGUMENTS})
        given = {ARGUMENTS[key]: value for key, value in arguments.items()}
        self.values: dict[str, Any] = {}
        for layer in (checkpoint.settings, checkpoint.generation, specific, given):
            stated = {key: value for key, value in layer.items() if value is not None}
            for end in ("min", "max"):  # two ways to say one thing: the stronger layer's counts
                if f"{end}_length" in stated:
                    self.values.pop(f"{end}_new_tokens", None)
            self.values |= stated
        for key, neutral in NOT_IMPLEMENTED.items():
            if self.values.get(key, neutral) != neutral:
                raise CrossheadError(
                    f"{checkpoint.name} asks for the generation setting {key}, which Crosshead "
                    "does not implement. Remove it from a local copy, or choose another model."
                )
        self.config = checkpoint.config.for_decoder()
        self.options = self._read()

    def request(self, source: Ids, prompt: Ids, usual_length: int) -> Request:
        """`usual_length` caps the output where nobody has. It must depend on this input alone."""
        least, most = (self._new_tokens(end, len(prompt)) for end in ("min", "max"))
        least = least or 0
        most = max(usual_length, least) if most is None else max(most, 1)
        if self.config.positions != "relative":  # the last token written is never read
            most = min(most, self.config.max_positions - len(prompt) + 1)
        return Request(
            source, prompt, replace(self.options, min_new_tokens=least, max_new_tokens=most)
        )

    def start(self) -> Ids:
        return self._tokens("decoder_start_token_id")[:1] or (self.config.start_token,)

    def _new_tokens(self, end: str, prompt_length: int) -> int | None:
        if f"{end}_new_tokens" in self.values:
            return self.values[f"{end}_new_tokens"]
        total = self.values.get(f"{end}_length")
        return None if total is None else min(total - prompt_length, MAX_NEW_TOKENS)

    def _read(self) -> Options:
        get = self.values.get
        whole_number("max_new_tokens", get("max_new_tokens", 1), 1, MAX_NEW_TOKENS)
        whole_number("min_new_tokens", get("min_new_tokens", 0), 0, MAX_NEW_TOKENS)
        for key in ("min_length", "max_length"):
            whole_number(f"The checkpoint's {key}", get(key, 0), 0, 2**63)
        early_stopping = get("early_stopping", False)
        if early_stopping not in (True, False, "never"):
            raise CrossheadError(
                f'early_stopping is True, False or "never", not {early_stopping!r}.'
            )
        ends = self._tokens("eos_token_id")
        banned = [self._ids("bad_words_ids", ids) for ids in get("bad_words_ids", ())]
        return Options(
            max_new_tokens=1,
            end_tokens=ends,
            beams=whole_number("beams", get("num_beams", 1), 1, MAX_BEAMS),
            length_penalty=number("length_penalty", get("length_penalty", 1), -10, 10),
            early_stopping="never" if early_stopping == "never" else bool(early_stopping),
            forced_first_token=min(self._tokens("forced_bos_token_id"), default=None),
            forced_last_token=min(self._tokens("forced_eos_token_id"), default=None),
            banned_sequences=(
                *(ids for ids in banned if len(ids) > 1 or (ids and ids[0] not in ends)),
                *((token,) for token in self._tokens("suppress_tokens")),
            ),
            banned_first_tokens=self._tokens("begin_suppress_tokens"),
            no_repeat_ngram=self._size("no_repeat_ngram_size"),
            no_source_ngram=self._size("encoder_no_repeat_ngram_size"),
            repetition_penalty=number(
                "repetition_penalty", get("repetition_penalty", 1), 0.01, 100
            ),
            renormalize=bool(get("renormalize_logits")),
        )

    def _size(self, key: str) -> int:
        return whole_number(key, self.values.get(key, 0), 0, MAX_NEW_TOKENS)

    def _tokens(self, key: str) -> Ids:
        return self._ids(key, self.values.get(key, []))

    def _ids(self, key: str, value: object) -> Ids:
        last = self.config.vocab_size - 1
        listed = value if isinstance(value, list) else [value]
        return tuple(whole_number(f"The checkpoint's {key}", token, 0, last) for token in listed)
