"""A whole task in one file: the tokens of a text whose hidden states are longest."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Unpack

import numpy

from crosshead.declarations.declaration import CallOptions, Declaration, Result
from crosshead.errors import OptionError
from crosshead.options import Option
from crosshead.tasks.encoder_task import EncoderInput, EncoderTask, by_unit, numbers, wanted_rows


class LoudestOptions(CallOptions, total=False):
    count: Annotated[
        int | None, Option("How many tokens to list.", 2, limits=(1, 9), http={"name": "top_n"})
    ]


@dataclass(frozen=True, kw_only=True)
class Loudest(Result):
    """The result of `loudest`: its `tokens`, loudest first."""

    tokens: list[str]


LOUDEST = Declaration(
    name="loudest",
    summary="List the tokens with the longest hidden states.",
    implementation=f"{__name__}:Listener",
    options=LoudestOptions,
    result=Loudest,
    plain=lambda fields: " ".join(fields["tokens"]),
)


class Listener(EncoderTask[Loudest]):
    declaration = LOUDEST

    @classmethod
    def also_suits(cls, checkpoint):
        return True

    def _load(self):
        return self.checkpoint.body(self.runtime.convert)

    def _planner(self, **options: Unpack[LoudestOptions]):
        return partial(self._plan, options["count"])

    def _plan(self, count, text):
        tokens = self.tokenizer.encode(text)
        if count > len(tokens.ids):
            raise OptionError("{!r} is too short. Lower {count}.", text)
        (lengths,) = yield [EncoderInput(tokens, range(len(tokens.ids)))]
        order = numpy.argsort(-lengths)[:count]
        return Loudest(tokens=[self.tokenizer.decode([tokens.ids[at]]) for at in order])

    def _forward(self, ids, layout, segments, units):
        states = numbers(self.model(ids, layout, segments)[wanted_rows(layout, units)])
        return by_unit(numpy.linalg.norm(states, axis=1), units)
