"""How a checkpoint is told which way to translate."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError, Message, OptionError, logger, some_of
from ..text.languages import ENGLISH, KNOWN, Language, language
from ..text.tokenizer import Tokenizer

LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})")  # __de__, or deu_Latn


class Direction(NamedTuple):
    prefix: str = ""  # goes before every text
    settings: Mapping[str, Any] = {}  # the checkpoint's own, for this direction
    languages: tuple[int, int] | None = None  # the tokens that name the source's and the target's


class Directions:
    def __init__(self, checkpoint: Checkpoint, tokenizer: Tokenizer) -> None:
        self.name = checkpoint.name
        self.prompted = checkpoint.family.task_prefixes
        # FLAN-T5 lists T5's three directions, but was taught to follow any such prompt.
        self.instructed = self.prompted and checkpoint.config.gated
        self.declared: dict[tuple[Language, Language], Direction] = {}
        specific = checkpoint.task_parameters
        self.default = direction(specific.get("translation", {}), checkpoint)
        for key, settings in specific.items():
            if pair := re.fullmatch(r"translation_([A-Za-z_+-]{2,}?)_to_([A-Za-z_+-]{2,})", key):
                start, end = map(language, pair.groups())
                self.declared[start, end] = direction(settings, checkpoint)

        self.own = [tokenizer.settings.get(f"{side}_lang") for side in ("source", "target")]
        tokens = tokenizer.vocabulary() if checkpoint.family.target_tokens else ()
        self.targets = [token[2:-2] for token in tokens if re.fullmatch(r">>.+<<", token)]
        vocabulary = tokenizer.vocabulary() if checkpoint.family.language_tokens else {}
        found = ((LANGUAGE_TOKEN.fullmatch(token), index) for token, index in vocabulary.items())
        self.languages = {one[1] or one[2]: index for one, index in found if one}
        if self.languages:
            self.own = self._stated_languages(checkpoint, tokenizer)

    def _stated_languages(self, checkpoint: Checkpoint, tokenizer: Tokenizer) -> list[Any]:
        """The pair that a model of many languages was last set to, wherever transformers put it."""
        if tokenizer.settings.get("legacy_behaviour"):
            raise CrossheadError(
                f"{self.name} sets legacy_behaviour in tokenizer_config.json, which puts the "
                "language after the text. Crosshead does not implement that. Choose another model."
            )
        first = {**checkpoint.settings, **checkpoint.generation}.get("forced_bos_token_id")
        forced = next((code for code, index in self.languages.items() if index == first), None)
        return [tokenizer.settings.get("src_lang"), forced or tokenizer.settings.get("tgt_lang")]

    def find(self, source: str | None, target: str | None) -> Direction:
        start, end = (None if one is None else language(one) for one in (source, target))
        if self.languages:
            return self._between(start, end)
        by_prompt = self.instructed and end and (start or ENGLISH, end) not in self.declared
        if self.declared and not by_prompt:
            return self._declared(start, end)
        if self.prompted and end and not self.default.prefix:
            return self.default._replace(prefix=f"translate {start or ENGLISH} to {end}: ")
        self._check("from", start, self.own[0])
        if self.targets:
            return self.default._replace(prefix=f">>{self._target_token(target, end)}<< ")
        self._check("into", end, self.own[1])
        return self.default

    def default_pair(self) -> tuple[Language, Language | None]:
        """What a model of many languages reads and writes when the caller does not say."""
        start, end = (language(code) if code else None for code in self.own)
        return next(iter(self.declared), (start or ENGLISH, end))

    def _between(self, start: Language | None, end: Language | None) -> Direction:
        """For a model of many languages. One that was fine-tuned defaults to its own pair."""
        own_start, own_end = self.default_pair()
        found = next(iter(self.declared.values()), self.default)
        if not (end := end or own_end):
            raise OptionError("{} writes many languages. Say which with {target}.", self.name)
        tokens = self._language_token(start or own_start), self._language_token(end)
        return Direction(found.prefix, {**found.settings, "forced_bos_token_id": tokens[1]}, tokens)

    def _language_token(self, wanted: Language) -> int:
        for code in wanted.spellings:
            fitting = sorted(
                one for one in self.languages if code in (one.lower(), one.partition("_")[0])
            )
            if fitting:  # of several scripts, the usual ones come first: Arab, Cyrl, Hans
                return self.languages[self._in_script(fitting[0], wanted)]
        offered = some_of(sorted(self.languages), 30)
        raise CrossheadError(f"{self.name} does not know {wanted}. It has {offered}.")

    def default_source(self) -> str:
        """The language whose rules divide a text into sentences when the caller names none."""
        declared = next((pair[0] for pair in self.declared), ENGLISH)
        return KNOWN.get(str(self.own[0]).lower(), declared).code

    def default_target(self) -> str | None:
        """The language that the model writes when the caller names none, if it says."""
        stated = self.own[1] or next(iter(self.targets), None)
        end = next((pair[1] for pair in self.declared), KNOWN.get(str(stated).lower()))
        return end.code if end else stated

    def _declared(self, start: Language | None, end: Language | None) -> Direction:
        fitting = [
            pair for pair in self.declared if start in (None, pair[0]) and end in (None, pair[1])
        ]
        if len(fitting) == 1:
            return self.declared[fitting[0]]
        offered = ", ".join(f"{pair[0].code} to {pair[1].code}" for pair in self.declared)
        cure = (
            Message("Say which with {target}") if fitting else "Choose from that, or another model"
        )
        raise OptionError(
            "{} translates {}. {}. If it was fine-tuned for another pair, give the prompt that it "
            "was trained with as {prefix}.",
            *(self.name, offered, cure),
        )

    def _check(self, way: str, wanted: Language | None, stated: object) -> None:
        """Refuse a language that the model lacks. One for a language group is not checked."""
        known = KNOWN.get(str(stated).lower())
        if wanted and known and wanted != known:
            raise CrossheadError(
                f"{self.name} translates {way} {known}, not {wanted}. Choose another model."
            )

    def _target_token(self, spelled: str | None, end: Language | None) -> str:
        if end is None and len(self.targets) == 1:
            return self.targets[0]
        end = end or KNOWN.get(str(self.own[1]).lower())
        tokens = {token.lower(): token for token in self.targets}
        for spelling in (spelled or "", *end.spellings) if end else ():
            if end and (key := spelling.lower().replace("-", "_")) in tokens:
                return self._in_script(tokens[key], end)
        offered = some_of(sorted(self.targets), 60)
        raise OptionError("{} translates into {}. Choose one with {target}.", self.name, offered)

    def _in_script(self, token: str, wanted: Language) -> str:
        """The same token, after a warning if it does not promise the script that was asked for."""
        if wanted.script not in token and (wanted.code, wanted.script) != ("zh", "Hans"):
            logger.warning(
                "%s cannot be told to use the script %s for %s.", self.name, wanted.script, wanted
            )
        return token


def direction(settings: Mapping[str, Any], checkpoint: Checkpoint) -> Direction:
    # Some configs hold a lone space here, which is no instruction.
    prefix = str(settings.get("prefix") or checkpoint.settings.get("prefix") or "")
    return Direction(prefix if prefix.strip() else "", settings)


def summary_direction(checkpoint: Checkpoint) -> Direction:
    """The prefix and settings for summaries. T5 needs a prefix, unless its config says not."""
    settings = checkpoint.task_parameters.get("summarization", {})
    found = direction(settings, checkpoint)
    if checkpoint.family.task_prefixes and not found.prefix and settings.get("prefix") != "":
        return found._replace(prefix="summarize: ")
    return found
