"""From a call's arguments and a checkpoint's own generation settings to a search's options."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..checkpoints.checkpoint import Checkpoint
from ..declarations.generation import MAX_NEW_TOKENS, GenerateOptions
from ..decoding import Options, Request
from ..decoding.options import Ids
from ..errors import CrossheadError, OptionError, OptionName
from ..options import options_of, whole_number

OPTIONS = options_of(GenerateOptions)  # checkpoints use the same names, but for num_beams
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
ADDED_PENALTIES = ("presence_penalty", "frequency_penalty")  # never taken from a checkpoint


class GenerationSettings:
    """Strongest first: arguments, `task_specific_params`, generation_config.json, config.json."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        specific: Mapping[str, Any],
        arguments: Mapping[str, Any],
        may_sample: bool = False,
        end_tokens: Sequence[int] = (),
    ) -> None:
        """`end_tokens` end an output besides those that the checkpoint names."""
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
        if end_tokens:
            ends = (*self.options.end_tokens, *end_tokens)
            self.options = replace(self.options, end_tokens=tuple(dict.fromkeys(ends)))
        penalties = {name: arguments.get(name, 0.0) for name in ADDED_PENALTIES}
        self.options = replace(self.options, **penalties)
        if may_sample or "temperature" in arguments:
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
            temperature=self._option("temperature", 1),
            top_k=self._option("top_k", 50),
            top_p=self._option("top_p", 1),
            seed=arguments.get("seed"),
        )
        asked = sampled.temperature > 0 and arguments.keys() & {"temperature", "top_k", "top_p"}
        if asked and arguments.get("beams", 1) > 1:
            raise OptionError(
                "Beam search does not sample. Leave out {beams} or {}.", OptionName(min(asked))
            )
        default = get("do_sample") and sampled.temperature > 0 and "beams" not in arguments
        if not asked and not default:
            return self.options
        for key, neutral in SAMPLING_NOT_IMPLEMENTED.items():
            if get(key, neutral) != neutral:
                raise OptionError(
                    "The checkpoint samples with {}, which Crosshead does not implement. "
                    "Remove it from a local copy, or give {temperature:0}.",
                    key,
                )
        return sampled

    def _new_tokens(self, end: str, prompt_length: int) -> int | None:
        if f"{end}_new_tokens" in self.values:
            return self.values[f"{end}_new_tokens"]
        total = self.values.get(f"{end}_length")
        return None if total is None else min(total - prompt_length, MAX_NEW_TOKENS)

    def _read(self) -> Options:
        get = self.values.get
        self._option("max_new_tokens", 1)
        self._option("min_new_tokens", 0)
        for key in ("min_length", "max_length"):
            whole_number(f"The checkpoint's {key}", get(key, 0), 0, 2**63)
        own_end = () if self.config.end_token is None else (self.config.end_token,)
        ends, words = self._tokens("eos_token_id") or own_end, get("bad_words_ids", [])
        listed = words if isinstance(words, list) else [words]
        banned = [self._ids("bad_words_ids", ids) for ids in listed]
        return Options(
            max_new_tokens=1,
            end_tokens=ends,
            beams=OPTIONS["beams"].check(get("num_beams", 1)),
            length_penalty=self._option("length_penalty", 1),
            early_stopping=self._option("early_stopping", False),
            forced_first_token=min(self._tokens("forced_bos_token_id"), default=None),
            forced_last_token=min(self._tokens("forced_eos_token_id"), default=None),
            banned_sequences=(
                *(ids for ids in banned if len(ids) > 1 or (ids and ids[0] not in ends)),
                *((token,) for token in self._tokens("suppress_tokens")),
            ),
            banned_first_tokens=self._tokens("begin_suppress_tokens"),
            no_repeat_ngram=self._size("no_repeat_ngram_size"),
            no_source_ngram=self._size("encoder_no_repeat_ngram_size"),
            repetition_penalty=self._option("repetition_penalty", 1),
            renormalize=bool(get("renormalize_logits")),
        )

    def _option(self, name: str, default: object) -> Any:
        """A checkpoint's values are held to the same limits as a caller's."""
        return OPTIONS[name].check(self.values.get(name, default))

    def _size(self, key: str) -> int:
        return whole_number(key, self.values.get(key, 0), 0, MAX_NEW_TOKENS)

    def _tokens(self, key: str) -> Ids:
        return self._ids(key, self.values.get(key, []))

    def _ids(self, key: str, value: object) -> Ids:
        last = self.config.vocab_size - 1
        listed = value if isinstance(value, list) else [value]
        return tuple(whole_number(f"The checkpoint's {key}", token, 0, last) for token in listed)
