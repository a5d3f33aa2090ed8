"""Continues a prompt, or follows an instruction, all at once or piece by piece."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from torch import nn

from ..checkpoints.checkpoint import Checkpoint
from ..declarations.generation import GENERATE, GenerateOptions, Generation
from ..decoding import Output, Request, Search
from ..decoding.options import Constraint, Ids
from ..errors import CrossheadError, OptionError
from ..nn import Encoder, EncoderDecoder
from ..runtime.decoding import Decoding
from ..text.characters import checked
from ..text.tokenizer import Tokens
from .generation_settings import GenerationSettings
from .generation_task import DEFAULT_NEW_TOKENS, GenerationTask, generation
from .notes import EMPTY, Notes
from .plans import Plan, settled

if TYPE_CHECKING:
    from ..text.json_grammar import JsonGrammar


class ContextError(CrossheadError):
    """A prompt is longer than the model holds."""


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


@dataclass(frozen=True)
class Call:
    """What all inputs of one call share."""

    options: Mapping[str, Any]
    settings: GenerationSettings
    stops: list[str]
    grammar: "JsonGrammar | None"


class Generator(GenerationTask[Generation]):
    """The `generate` task. An input is a prompt."""

    declaration = GENERATE

    @classmethod
    def also_suits(cls, checkpoint: Checkpoint) -> bool:
        """Any chat model can also continue a text."""
        return checkpoint.has_chat_template

    def _load(self) -> nn.Module:
        if self.checkpoint.family.build is Encoder:
            raise CrossheadError(
                f"{self.checkpoint.name} is an encoder, so it cannot generate. Choose a GPT-2, "
                "T5 or BART checkpoint, or use fill."
            )
        return super()._load()

    def stream(self, prompt: str, **options: Unpack[GenerateOptions]) -> Stream:
        """Yield the new text as it is written. Beam search knows its text only at the end."""
        return self._stream(prompt, options, Decoding(self.model, self.runtime))

    def _stream(self, prompt: Any, options: Mapping[str, Any], search: Search) -> Stream:
        plan = self.planner(options)(prompt)
        (request,) = next(plan)
        return Stream(self._pieces(plan, request, self.resolve(options).get("stop", ()), search))

    def _pieces(
        self, plan: Plan[Generation], request: Request, stops: Sequence[str], search: Search
    ) -> Iterator[str | Generation]:
        sent = 0
        search.admit(request)
        while True:
            with self.predicting():  # step by step, so that a slow reader holds nobody up
                finished = search.step()
            if finished:
                break
            text = self.settled_text(request, search.certain(request).tokens, stops)
            if len(text) > sent:
                yield text[sent:]
                sent = len(text)
        try:
            plan.send([finished[0][1]])
        except StopIteration as end:
            if rest := end.value.text[sent:]:
                yield rest
            yield end.value

    def settled_text(self, request: Request, tokens: Ids, stops: Sequence[str]) -> str:
        """The part of these tokens' text that no later token can change."""
        text = self._text(request, tokens).rstrip("\ufffd")  # the first bytes of a character
        if not self.tokenizer.only_appends:  # the last word may yet be joined to the one before
            text = text.rstrip().rpartition(" ")[0].rstrip()
        return without_beginnings(text, stops)

    def _planner(self, **options: Unpack[GenerateOptions]) -> Callable[[str], Plan[Generation]]:
        return partial(self._plan, self._call(options))

    def _call(self, options: Mapping[str, Any], end_tokens: Sequence[int] = ()) -> Call:
        specific = dict(self.checkpoint.task_parameters.get("text-generation", {}))
        if "max_length" in specific:  # GPT-2's 50 would leave a longer prompt with nothing
            specific.setdefault("max_new_tokens", specific.pop("max_length"))
        settings = GenerationSettings(self.checkpoint, specific, options, True, end_tokens)
        stops, schema = [checked(one) for one in options.get("stop", ())], options.get("schema")
        if schema is not None and (stops or options.get("min_new_tokens")):
            raise OptionError(
                "{schema} says where the output ends. Leave out {stop} and {min_new_tokens}."
            )
        grammar = None if schema is None else self._grammar(schema, settings)
        return Call(options, settings, stops, grammar)

    def _plan(self, call: Call, given: Any) -> Plan[Generation]:
        notes = Notes()
        request = self._request(call, given, notes)
        stop = partial(self._reaches, request, call.stops) if call.stops else None
        request = replace(request, stop=stop, constraint=self._constraint(call, request))
        (output,) = yield [request]
        result = self._result(request, output, notes)
        ends = (result.text.find(stop) for stop in call.stops if stop in result.text)
        return replace(result, text=result.text[: min(ends, default=None)])

    def _missing(self, plan: Callable[[Any], Plan[Generation]]) -> Plan[Generation]:
        kind: Any = self.declaration.result
        return settled(kind(text="", warnings=[EMPTY]))

    def _constraint(self, call: Call, request: Request) -> Constraint | None:
        return call.grammar.constraint() if call.grammar else None

    def _request(self, call: Call, text: Any, notes: Notes) -> Request:
        settings, has_encoder = call.settings, isinstance(self.model.body, EncoderDecoder)
        if isinstance(text, Tokens):  # from the server, which has checked them
            ids = tuple(text.ids)
            sides = (ids, settings.start()) if has_encoder else ((), ids)
            return settings.request(*sides, DEFAULT_NEW_TOKENS)
        if has_encoder:
            source, _ = self._framed("", checked(text), "", notes)
            return settings.request(source, settings.start(), DEFAULT_NEW_TOKENS)
        return settings.request((), self._prompt(settings, text, notes), DEFAULT_NEW_TOKENS)

    def _result(self, request: Request, output: Output, notes: Notes) -> Generation:
        return generation(self._written(output, notes), [output], notes)

    def _text(self, request: Request, tokens: Ids) -> str:
        return self.tokenizer.decode(tokens)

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

    def _reaches(self, request: Request, stops: Sequence[str], tokens: Ids) -> bool:
        longest = max(len(stop.encode()) for stop in stops)  # a token is at least a byte
        text = self.tokenizer.decode(tokens[-longest - 4 :])
        return any(stop in text for stop in stops)


def without_beginnings(text: str, marks: Sequence[str]) -> str:
    """The text, less any end of it that may yet become one of these marks."""
    begun = (size for mark in marks for size in range(len(mark)) if text.endswith(mark[:size]))
    return text[: len(text) - max(begun, default=0)]
