"""The declarations of `translate`, `summarize` and `generate`, which share their search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Annotated, Any, Literal, Protocol, TypedDict, runtime_checkable

from ..data.column_names import TaskInputs
from ..options import File, Option, Strings
from .declaration import CallOptions, Declaration, Fields, Result
from .translation_models import default_translators

MAX_NEW_TOKENS = 8192
LENGTHS = 0, MAX_NEW_TOKENS


@runtime_checkable
class Pattern(Protocol):
    """A compiled regular expression."""

    def finditer(self, text: str, /) -> Iterator[Any]: ...


class LengthOptions(TypedDict, total=False):
    max_new_tokens: Annotated[int | None, Option("The most to write.", limits=(1, MAX_NEW_TOKENS))]


class SearchOptions(LengthOptions, total=False):
    """An option that is left out takes the checkpoint's own value."""

    beams: Annotated[
        int | None,
        Option("1 is greedy. By default, the model's.", limits=(1, 64), http={"name": "num_beams"}),
    ]
    min_new_tokens: Annotated[int | None, Option("The fewest to write.", limits=LENGTHS)]
    length_penalty: Annotated[
        float | None, Option("Higher favours longer beams.", limits=(-10, 10))
    ]
    early_stopping: Annotated[
        bool | Literal["never"] | None,
        Option(
            "End a beam search when enough outputs have finished (true), when a better one is "
            "unlikely (false), or only when it is impossible (never).",
            choices=(True, False, "never"),
        ),
    ]
    no_repeat_ngram_size: Annotated[
        int | None, Option("Never repeat a run of this many tokens.", limits=LENGTHS)
    ]
    repetition_penalty: Annotated[
        float | None, Option("Above 1 discourages repeats.", limits=(0.01, 100))
    ]


class SamplingOptions(TypedDict, total=False):
    temperature: Annotated[
        float | None, Option("0 is greedy; more is more random.", limits=(0, 100))
    ]
    top_k: Annotated[
        int | None, Option("Draw from this many tokens; 0 for all.", limits=(0, 10**9))
    ]
    top_p: Annotated[
        float | None, Option("Draw from this share of the probability.", limits=(0, 1))
    ]
    seed: Annotated[
        int | None,
        Option("Makes the draws repeatable.", limits=(0, 2**64), http={"limits": (0, 2**64 - 1)}),
    ]


class LanguageOptions(TypedDict, total=False):
    target: Annotated[
        str | None,
        Option("The language to write, such as de.", flag="--to", http={"name": "tgt_lang"}),
    ]
    source: Annotated[
        str | None,
        Option(
            "The text's language. By default, English.", flag="--from", http={"name": "src_lang"}
        ),
    ]


class PrefixOptions(TypedDict, total=False):
    prefix: Annotated[str | None, Option("The prompt before every input, for a fine-tuned T5.")]


class SummarizeOptions(PrefixOptions, SearchOptions, CallOptions, total=False):
    check: Annotated[
        bool | None,
        Option("Mend or flag what the model invents or loses. Off, its output is raw.", True),
    ]


class TranslateOptions(LanguageOptions, SummarizeOptions, total=False):
    keep: Annotated[
        str | Pattern | Sequence[str | Pattern] | None,
        Option("Regular expressions whose matches stay as they are.", http={"limits": (0, 16)}),
    ]
    glossary: Annotated[
        File | Mapping[str, str] | None,
        Option(
            "Terms with their translations, as a table of two columns or a dictionary.",
            http={"annotation": Mapping[str, str] | None},
        ),
    ]
    split_sentences: Annotated[
        bool | None, Option("Translate sentence by sentence.", True, flag="--split/--no-split")
    ]


class SchemaOptions(TypedDict, total=False):
    schema: Annotated[
        Mapping[str, Any] | None, Option("A JSON Schema that the output must follow.")
    ]


class GenerateOptions(SamplingOptions, SchemaOptions, SearchOptions, CallOptions, total=False):
    presence_penalty: Annotated[
        float | None, Option("Above 0 discourages any token already written.", limits=(-2, 2))
    ]
    frequency_penalty: Annotated[
        float | None, Option("The same, for each time that it was written.", limits=(-2, 2))
    ]
    stop: Annotated[
        Strings | None,
        Option(
            "End before the first of these texts to appear.",
            limits=(0, 100),
            characters=(1, 1000),
            escapes=True,
            http={"limits": (0, 16), "characters": (1, 100)},
        ),
    ]


@dataclass(frozen=True, kw_only=True)
class Generation(Result):
    """The result of `translate`, `summarize` and `generate`.

    text: The new text only.
    score: Its log-probability, under the length penalty.
    finish_reason: "length" if a limit cut the text off, and otherwise "stop".
    grounding: From 0 to 1, the share of cross-attention that went to the source's own words. Of
        several sentences or passages, the lowest. None unless it is a translation or a summary.
    needs_review: Whether a person should look at a translation or a summary. `warnings` says why.
    """

    text: str
    score: float = 0.0
    finish_reason: Literal["stop", "length"] = "stop"
    grounding: float | None = None
    needs_review: bool = False


def unchecked(fields: Fields) -> tuple[str, ...]:
    """The columns that mean nothing for text that has no source to be checked against."""
    return "grounding", "needs_review"


def check_glossary(options: Mapping[str, Any]) -> None:
    """Refuse a glossary that cannot be read."""
    if "glossary" in options:
        from ..data.glossary import glossary_of  # only callers with one wait for the readers

        glossary_of(options["glossary"])


def check_schema(options: Mapping[str, Any]) -> None:
    """Refuse a schema that cannot be followed."""
    if "schema" in options:
        from ..text.json_schema import grammar_of  # only callers with a schema wait for llguidance

        grammar_of(options["schema"])


TRANSLATE = Declaration(
    name="translate",
    summary="Translate, keeping lines, placeholders, tags, code and URLs.",
    implementation="crosshead.tasks.translate:Translator",
    options=TranslateOptions,
    inputs=TaskInputs(whole=(".md", ".markdown", ".html", ".htm", ".xml")),  # code spans lines
    result=Generation,
    check=check_glossary,
    plain=itemgetter("text"),
    default_model=default_translators,
    hub_name="translation",
)
SUMMARIZE = Declaration(
    name="summarize",
    summary="Summarise a document, or each row of a table.",
    implementation="crosshead.tasks.summarize:Summarizer",
    options=SummarizeOptions,
    inputs=TaskInputs(whole=("",)),
    result=Generation,
    plain=itemgetter("text"),
    default_model="facebook/bart-large-cnn",
    hub_name="summarization",
)
GENERATE = Declaration(
    name="generate",
    summary="Continue each prompt.",
    implementation="crosshead.tasks.generate:Generator",
    options=GenerateOptions,
    result=Generation,
    plain=itemgetter("text"),
    hidden_columns=unchecked,
    streams=True,
    check=check_schema,
    default_model="openai-community/gpt2",
    hub_name="text-generation",
)
