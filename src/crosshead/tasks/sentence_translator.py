"""Translates one sentence: hides what must stay, checks the output, and retries if in doubt."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..decoding import Output, Request
from ..errors import some_of
from ..text import faults
from ..text.framings import Framing, agreement, capitalised
from ..text.placeholders import Protected, has_letters, interleave, respaced
from ..text.tag_transfer import cuts_off_a_small_word, with_tags, without_tags
from ..text.tokenizer import Tokenizer
from ..text.vocabulary_gaps import with_missing_letters
from .grounding import DOUBTFUL, INVENTED, Baseline, Source
from .notes import Notes
from .plans import Plan, together

REMEMBERED = 20_000  # sentences of one call, so that each is translated once
CLEARLY_BETTER = 1.25  # times the grounding, for a retry to replace an output that may be right
ALIKE = 0.55  # the agreement of two translations that say the same
RETRIES = 4
CHEAP_CHARACTERS = 60  # a longer sentence gets one retry, unless it seems invented
SHORTEST_SHOUT = 4  # letters; fewer in capitals are an abbreviation
UNFRAMED = Framing("", "", "")


class Pass(NamedTuple):
    """One run of the model whose output is part of a translation."""

    source: Source
    output: Output
    translation: str  # without what any frame became
    is_framed: bool
    kept: Mapping[str, str]  # the user's own text, by its stand-in


class Attempt(NamedTuple):
    text: str
    passes: Sequence[Pass] = ()
    grounding: float = 1.0
    standing: float = 1.0  # the grounding, as a part of what is expected of the model
    doubts: Sequence[str] = ()  # why a person should look at it
    retry: bool = False  # whether putting the sentence another way may mend those


class Languages(NamedTuple):
    source: str
    target: str | None  # None where the model may have been taught another job than translating


class SentenceTranslator:
    """Serves one call. `source_of` makes the model's input, from a text and its frame."""

    def __init__(
        self,
        source_of: Callable[[str, Notes, str, str], Source],
        tokenizer: Tokenizer,
        languages: Languages,
        baseline: Baseline | None,  # None switches the check off
        framings: Sequence[Framing],
    ) -> None:
        self._source_of, self._tokenizer = source_of, tokenizer
        self._languages, self._baseline = languages, baseline
        self._framings = framings
        self._requests: dict[tuple[int, ...], Request] = {}
        self._outputs: dict[Request, Output] = {}

    def translate(self, sentence: Protected, notes: Notes) -> Plan[Attempt]:
        """The sentence's translation, within its own white space."""
        original = interleave(sentence.words, sentence.kept)
        if not any(map(has_letters, sentence.words)):
            return Attempt(sentence.before + original + sentence.after)
        recase = self._calm(sentence)
        for stand_ins in sentence.stand_ins():
            for attempt in (yield from self._attempts_with_tags(sentence, stand_ins, notes)):
                if (restored := sentence.restore(attempt.text, stand_ins, recase)) is not None:
                    text = sentence.before + respaced(original, restored) + sentence.after
                    doubts = [sentence.revealed(one, stand_ins) for one in attempt.doubts]
                    kept = dict(zip(stand_ins, sentence.kept, strict=True))
                    passes = [one._replace(kept=kept) for one in attempt.passes]
                    return attempt._replace(text=text, passes=passes, doubts=doubts)

        words = list(sentence.words)
        places = [at for at, piece in enumerate(words) if has_letters(piece)]
        tried = yield from together(self._attempts(words[at].strip(), notes) for at in places)
        best = [attempts[0] for attempts in tried]
        for at, attempt in zip(places, best, strict=True):
            words[at] = respaced(words[at], recase(attempt.text))
        in_pieces = (
            f"The model did not carry {some_of(sentence.kept)} through, so the words between were "
            "translated piece by piece. Check the grammar."
        )
        return Attempt(
            sentence.before + interleave(words, sentence.kept) + sentence.after,
            [one for attempt in best for one in attempt.passes],
            min(attempt.grounding for attempt in best),
            doubts=[in_pieces, *(doubt for attempt in best for doubt in attempt.doubts)],
        )

    def follow(self, sentence: Protected, translation: str, notes: Notes) -> Pass:
        """The pass that would give a translation that someone else has made."""
        stand_ins, written = next(sentence.stand_ins()), translation.strip()
        written = written.removeprefix(sentence.before.strip()).removesuffix(sentence.after.strip())
        kept = dict(zip(stand_ins, sentence.kept, strict=True))
        for name in sorted(kept, key=lambda name: -len(kept[name])):
            written = written.replace(kept[name], name, 1)
        source = self._source_of(sentence.hide(stand_ins), notes, "", "")
        tokens = source.request.options.around(self._tokenizer.target_ids(written))
        return Pass(source, Output(tokens, 0.0, "stop"), written, False, kept)

    def _calm(self, sentence: Protected) -> Callable[[str], str]:
        """Models know few words in capitals. Lower these, and return what raises them again."""
        letters = "".join(filter(str.isalpha, "".join(sentence.words)))
        shouts = letters.isupper() and len(letters) >= SHORTEST_SHOUT
        if not (shouts and self._baseline and self._languages.target):
            return str
        sentence.words = [words.lower() for words in sentence.words]
        if self._languages.source == "en":
            sentence.words = [re.sub(r"\bi\b", "I", words) for words in sentence.words]
        sentence.words[0] = re.sub(
            r"\w", lambda first: first[0].upper(), sentence.words[0], count=1
        )
        dotted = self._languages.target in ("tr", "az")
        return lambda text: (text.replace("i", "İ") if dotted else text).upper()

    def _attempts_with_tags(
        self, sentence: Protected, stand_ins: Sequence[str], notes: Notes
    ) -> Plan[list[Attempt]]:
        """The same for a sentence whose tags may have misled the model."""
        hidden, is_checked = sentence.hide(stand_ins), self._baseline and self._languages.target
        if not (bare := is_checked and without_tags(sentence, stand_ins)):
            return (yield from self._attempts(hidden, notes))
        tagged, (plain, *_) = yield from together(self._attempts(x, notes) for x in (hidden, bare))
        moved = (with_tags(plain.text, one.text, sentence, stand_ins) for one in tagged)
        better = [plain._replace(text=text) for text in moved if text and not plain.doubts]
        if not cuts_off_a_small_word(sentence):
            return [*better, *tagged]
        doubt = (
            f"Markup may have changed the sense of {shortened(bare)!r}. Without it, the "
            f"translation is {plain.text!r}."
        )

        def compared(attempt: Attempt) -> Attempt:
            words = re.sub("|".join(rf" ?{re.escape(x)}" for x in stand_ins), "", attempt.text)
            differs = not plain.doubts and agreement(words, [plain.text]) < ALIKE
            return attempt._replace(doubts=[*attempt.doubts, doubt]) if differs else attempt

        return [*better, *map(compared, tagged)]

    def _attempts(self, text: str, notes: Notes) -> Plan[list[Attempt]]:
        """Translations of a text, best first."""
        first = yield from self._attempt(text, UNFRAMED, notes)
        assert first
        if not first.retry:
            return [first]
        is_worth_all = first.standing < INVENTED or len(text) <= CHEAP_CHARACTERS
        framings = list(filter(self._suits, self._framings))[: RETRIES if is_worth_all else 1]
        tried = yield from together(self._attempt(text, one, Notes()) for one in framings)
        least = INVENTED if first.doubts else CLEARLY_BETTER * first.standing
        grounded = [one for one in tried if one and one.standing >= least]
        sound = [one for one in grounded if not one.doubts]
        if first.standing < INVENTED:  # even the source's own words mislead less than these
            sound = sound or grounded

        def merit(attempt: Attempt) -> float:
            """Attention alone would favour copying, and a slip is seldom made twice."""
            others = [other.text for other in sound if other is not attempt]
            copied = faults.copied_share(text, attempt.text)
            return min(attempt.standing, 1) + agreement(attempt.text, others) - copied

        return [*sorted(sound, key=merit, reverse=True), first]

    def _suits(self, framing: Framing) -> bool:
        marks = self._tokenizer.split(framing.before + framing.after).ids
        readable = self._tokenizer.special_id("unk") not in marks
        return readable and framing.language in (None, self._languages.source)

    def _attempt(self, text: str, framing: Framing, notes: Notes) -> Plan[Attempt | None]:
        shown = text if framing is UNFRAMED else capitalised(text)
        source = self._source_of(shown, notes, framing.before, framing.after)
        output = yield from self._output(source.request)
        target = self._languages.target if self._baseline else None
        written, doubts = with_missing_letters(self._tokenizer, output.tokens, target)
        # On one line, so that the translation keeps the source's lines.
        written = " ".join(written.strip().splitlines())
        translation = written if framing is UNFRAMED else framing.unframed(text, written)
        if translation is None:
            return None
        passes = [Pass(source, output, translation, framing is not UNFRAMED, {})]
        attempt = Attempt(translation, passes, source.grounding(output), doubts=doubts)
        if not self._baseline:
            return attempt
        standing = yield from self._baseline.compare(source, output)
        return self._judged(source, output, attempt._replace(standing=standing))

    def _output(self, request: Request) -> Plan[Output]:
        """`together` runs a request once, however many plans yield it."""
        if len(self._requests) > REMEMBERED:
            self._requests, self._outputs = {}, {}
        request = self._requests.setdefault(request.source, request)
        if (output := self._outputs.get(request)) is None:
            (output,) = yield [request]
            self._outputs[request] = output
        return output

    def _judged(self, source: Source, output: Output, attempt: Attempt) -> Attempt:
        text, translation, doubts = source.text, attempt.text, []
        about = f"The translation of {shortened(text)!r}"
        if attempt.standing < INVENTED:
            doubts.append(f"{about} may be invented: the model hardly looked at those words.")
        if repeated := faults.looped(text, translation):
            doubts.append(f"{about} repeats {repeated!r}.")
        if self._languages.target and faults.is_copy(text, translation):
            doubts.append(f"{about} is still in the source's language.")
        retry = bool(doubts) or attempt.standing < DOUBTFUL
        if output.finish_reason == "stop" and attempt.standing >= INVENTED:
            if skipped := source.skipped(output, translation):
                doubts.append(f"{about} seems to leave out {shortened(skipped)!r}.")
            elif numbers := faults.changed_numbers(text, translation):
                doubts.append(f"{about} lacks the number {some_of(numbers)}.")
        retry &= bool(self._languages.target)
        return attempt._replace(doubts=[*doubts, *attempt.doubts], retry=retry)


def shortened(text: str, most: int = 50) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"
