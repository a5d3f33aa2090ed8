"""The declaration of `answer`."""

from dataclasses import dataclass
from typing import Annotated

from ..data.column_names import CONTEXT, QUESTION, TaskInputs
from ..options import Option
from .declaration import CallOptions, Declaration, Fields, Result, one_line

LONGEST_ANSWER = 128  # tokens. Windows of the context overlap by this much.


class AnswerOptions(CallOptions, total=False):
    top_k: Annotated[
        int | None, Option("How many candidates to list.", 3, limits=(1, 100), http={"default": 1})
    ]
    max_answer_tokens: Annotated[
        int | None,
        Option(
            "The longest answer.", 30, limits=(1, LONGEST_ANSWER), http={"name": "max_answer_len"}
        ),
    ]
    allow_no_answer: Annotated[
        bool | None,
        Option(
            "Let the model say that the context does not tell.",
            True,
            flag="--allow-no-answer/--always-answer",
            http={"name": "handle_impossible_answer"},
        ),
    ]


@dataclass(frozen=True)
class Span:
    """A possible `answer`, at `[start:end]` in the context. `score` is its probability."""

    answer: str
    start: int
    end: int
    score: float


@dataclass(frozen=True, kw_only=True)
class Answer(Result):
    """The result of `answer`.

    answer: The passage at `[start:end]` in the context, or None if the context does not say.
    score: The probability of the answer, or of there being none. For a blank text it is 0.
    candidates: The best spans, none overlapping another.
    """

    answer: str | None
    start: int | None
    end: int | None
    score: float
    candidates: list[Span]


def plain(fields: Fields) -> str:
    """A blank text has no candidates, and is no verdict of the model's."""
    return one_line(fields["answer"] or "(no answer)") if fields["candidates"] else ""


ANSWER = Declaration(
    name="answer",
    summary="Answer each question with a passage of a context.",
    implementation="crosshead.tasks.answer:Answerer",
    options=AnswerOptions,
    inputs=TaskInputs(text=QUESTION, context=CONTEXT),
    result=Answer,
    plain=plain,
    hidden_columns=lambda fields: ["candidates"],
    # The first was trained to say that there is no answer, and the second was not.
    default_model=(
        "deepset/roberta-base-squad2",
        "distilbert/distilbert-base-cased-distilled-squad",
    ),
    hub_name="question-answering",
)
