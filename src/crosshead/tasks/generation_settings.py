"""From a call's arguments and a checkpoint's own generation settings to a search's options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError
from ..search import Options, Request
from ..search.options import Ids
from .options import number, whole_number

MAX_BEAMS = 64
MAX_NEW_TOKENS = 8192

# Checkpoints use the same names, but for `num_beams`.
SEARCH_OPTIONS = (
    "beams",
    "max_new_tokens",
    "min_new_tokens",
    "length_penalty",
    "early_stopping",
    "no_repeat_ngram_size",
    "repetition_penalty",
)
SAMPLING_OPTIONS = ("temperature", "top_k", "top_p", "seed")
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
SAMPLING_NOT_IMPLEMENTED = {"typical_p": 1, "min_p": 0, "epsilon_cutoff": 0, "eta_cutoff": 0}


class GenerationSettings:
    """Strongest first: arguments, `task_specific_params`, generation_config.json, config.json."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        specific: Mapping[str, Any],
        arguments: Mapping[str, Any],
        may_sample: bool = False,
    ) -> None:
        given = {"num_beams" if key == "beams" else key: one for key, one in arguments.items()}
        merged: dict[str, Any] = {}
        if checkpoint.settings.get("force_bos_token_to_be_generated"):  # its oldest spelling
            merged["forced_bos_token_id"] = checkpoint.settings.get("bos_token_id", 0)
        for layer in (checkpoint.settings, checkpoint.generation, specific, given):
            for end in ("min", "max"):  # two ways to say one thing: the stronger layer's counts
                if layer.get(f"{end}_length") is not None:
                    merged.pop(f"{end}_new_tokens", None)
            merged |= layer
        self.values = {key: value for key, value in merged.items() if value is not None}
        for key, neutral in NOT_IMPLEMENTED.items():
            if self.values.get(key, neutral) != neutral:
                raise CrossheadError(
                    f"{checkpoint.name} asks for the generation setting {key}, which Crosshead "
                    "does not implement. Remove it from a local copy, or choose another model."
                )
        self.config = checkpoint.config.for_decoder()
        self.options = self._read()
        if may_sample:
            self.options = self._with_sampling(arguments)

    def request(self, source: Ids, prompt: Ids, default_length: int) -> Request:
        """`default_length` caps the output where nobody has. It must depend on this input alone."""
        least, most = (self._new_tokens(end, len(prompt)) for end in ("min", "max"))
        least = least or 0
        most = max(default_length, least) if most is None else max(most, 1)
        if self.config.positions != "relative":  # the last token written is never read
            most = min(most, self.config.max_positions - len(prompt) + 1)
        return Request(
            source, prompt, replace(self.options, min_new_tokens=least, max_new_tokens=most)
        )

    def start(self) -> Ids:
        return self._tokens("decoder_start_token_id")[:1] or (self.config.start_token,)

    def beginning(self) -> Ids:
        """What stands in for an empty prompt."""
        return (self._tokens("bos_token_id") or self.options.end_tokens or self.start())[:1]

    def _with_sampling(self, arguments: Mapping[str, Any]) -> Options:
        """Asking for sampling or for beams outweighs the checkpoint's choice of the other."""
        get = self.values.get
        sampled = replace(
            self.options,
            beams=1,
            temperature=number("temperature", get("temperature", 1), 0, 100),
            top_k=whole_number("top_k", get("top_k", 50), 0, 10**9),
            top_p=number("top_p", get("top_p", 1), 0, 1),
            seed=whole_number("seed", arguments["seed"], 0, 2**64) if "seed" in arguments else None,
        )
        asked = sampled.temperature > 0 and arguments.keys() & {"temperature", "top_k", "top_p"}
        if asked and arguments.get("beams", 1) > 1:
            raise CrossheadError(f"Beam search does not sample. Leave out beams or {min(asked)}.")
        default = get("do_sample") and sampled.temperature > 0 and "beams" not in arguments
        if not asked and not default:
            return self.options
        for key, neutral in SAMPLING_NOT_IMPLEMENTED.items():
            if get(key, neutral) != neutral:
                raise CrossheadError(
                    f"The checkpoint samples with {key}, which Crosshead does not implement. "
                    "Remove it from a local copy, or set temperature to 0."
                )
        return sampled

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
        own_end = () if self.config.end_token is None else (self.config.end_token,)
        ends, words = self._tokens("eos_token_id") or own_end, get("bad_words_ids", [])
        listed = words if isinstance(words, list) else [words]
        banned = [self._ids("bad_words_ids", ids) for ids in listed]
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
