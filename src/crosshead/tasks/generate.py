"""Continues a prompt, or follows an instruction, all at once or piece by piece."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

from torch import nn

from ..declarations.generation import GENERATE, GenerateOptions, Generation
from ..errors import CrossheadError
from ..nn import Encoder, EncoderDecoder
from ..runtime.decoding import Decoding
from ..search import Request
from ..search.options import Ids
from ..text.tokenizer import checked
from .generation_settings import GenerationSettings
from .generation_task import DEFAULT_NEW_TOKENS, GenerationTask, generation
from .notes import Notes
from .plans import Plan


class Stream(Iterator[str]):
    """An iterator over pieces of text. After the last, `result` has the whole `Generation`."""

    def __init__(self, pieces: Iterator[str | Generation]) -> None:
        self._pieces = pieces
        self.result: Generation | None = None

    def __next__(self) -> str:
        piece = next(self._pieces)
        if isinstance(piece, Generation):
            self.result = piece
            raise StopIteration
        return piece


class Generator(GenerationTask):
    """The `generate` task. An input is a prompt."""

    declaration = GENERATE

    def _load(self) -> nn.Module:
        if self.checkpoint.family.build is Encoder:
            raise CrossheadError(
                f"{self.checkpoint.name} is an encoder, so it cannot generate. Choose a GPT-2, "
                "T5 or BART checkpoint, or use fill."
            )
        return super()._load()

    def stream(self, prompt: str, **options: Unpack[GenerateOptions]) -> Stream:
        """Yield the new text as it is written. Beam search knows its text only at the end."""
        plan = self.planner(options)(prompt)
        (request,) = next(plan)
        return Stream(self._pieces(plan, request, self.resolve(options).get("stop", ())))

    def _pieces(
        self, plan: Plan[Generation], request: Request, stops: Sequence[str]
    ) -> Iterator[str | Generation]:
        search, sent = Decoding(self.model, self.runtime), 0
        search.admit(request)
        while True:
            with self.predicting():  # step by step, so that a slow reader holds nobody up
                finished = search.step()
            if finished:
                break
            text = self.settled_text(search.certain(request).tokens, stops)
            if len(text) > sent:
                yield text[sent:]
                sent = len(text)
        try:
            plan.send([finished[0][1]])
        except StopIteration as end:
            if rest := end.value.text[sent:]:
                yield rest
            yield end.value

    def settled_text(self, tokens: Ids, stops: Sequence[str]) -> str:
        """The part of these tokens' text that no later token can change."""
        text = self.tokenizer.decode(tokens).rstrip("\ufffd")  # the first bytes of a character
        if not self.tokenizer.keeps_spaces:  # the last word may yet be joined to the one before
            text = text.rstrip().rpartition(" ")[0].rstrip()
        begun = (size for stop in stops for size in range(len(stop)) if text.endswith(stop[:size]))
        return text[: len(text) - max(begun, default=0)]

    def _planner(self, **options: Unpack[GenerateOptions]) -> Callable[[str], Plan[Generation]]:
        specific = dict(self.checkpoint.task_parameters.get("text-generation", {}))
        if "max_length" in specific:  # GPT-2's 50 would leave a longer prompt with nothing
            specific.setdefault("max_new_tokens", specific.pop("max_length"))
        settings = GenerationSettings(self.checkpoint, specific, options, may_sample=True)
        return partial(self._plan, settings, [checked(one) for one in options.get("stop") or ()])

    def _plan(
        self, settings: GenerationSettings, stops: Sequence[str], text: str
    ) -> Plan[Generation]:
        notes = Notes()
        if isinstance(self.model.body, EncoderDecoder):
            request = settings.request(
                self._source(text, notes), settings.start(), DEFAULT_NEW_TOKENS
            )
        else:
            request = settings.request((), self._prompt(settings, text, notes), DEFAULT_NEW_TOKENS)
        if stops:
            request = replace(request, stop=partial(self._reaches, stops))
        (output,) = yield [request]
        written = self._written(output, notes)
        end = min((written.find(stop) for stop in stops if stop in written), default=None)
        return generation(written[:end], [output], notes)

    def _prompt(self, settings: GenerationSettings, text: str, notes: Notes) -> Ids:
        ids = self.tokenize(text, notes if text else None).ids
        opening = self.tokenizer.frame([]).ids[: self.tokenizer.opening_size()]
        room = self.max_tokens - len(opening)
        if len(ids) > room:  # the end of a prompt matters most
            wanted = settings.request((), (0,), DEFAULT_NEW_TOKENS).options.max_new_tokens
            ids = ids[-max(room - wanted, room // 2) :]
            notes.truncated = True
            notes.warn(f"Only the last {len(ids)} tokens of the prompt were read. Shorten it.")
        return (*opening, *ids) or settings.beginning()

    def _reaches(self, stops: Sequence[str], tokens: Ids) -> bool:
        longest = max(len(stop.encode()) for stop in stops)  # a token is at least a byte
        text = self.tokenizer.decode(tokens[-longest - 4 :])
        return any(stop in text for stop in stops)
