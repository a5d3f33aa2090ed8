"""The declaration of `classify`."""

from dataclasses import dataclass
from typing import Annotated

from ..data.column_names import PAIRS, TaskInputs
from ..options import Option, Strings
from .declaration import CallOptions, Declaration, Fields, Result

SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ENTAILMENT_MODEL = "facebook/bart-large-mnli"
ZERO_SHOT_NAMES = ("zero-shot", "zero-shot-classification")  # in an entailment model's URLs
TEMPLATE = "This example is {}."
NO_VALUE = "The text is empty, so it has no value."  # from a model with one output


class ClassifyOptions(CallOptions, total=False):
    labels: Annotated[
        Strings | None,
        Option(
            "Labels of your own, such as sport,politics, for an entailment or a chat model.",
            limits=(1, 1000),  # each costs a pass over the text
            separator=",",
            http={"name": "candidate_labels", "limits": (1, 100)},
        ),
    ]
    template: Annotated[
        str | None,
        Option(
            f"The claim about each label, by default {TEMPLATE!r}.",
            http={"name": "hypothesis_template"},
        ),
    ]
    multi_label: Annotated[
        bool | None, Option("Several labels may apply. By default, as the model was trained.")
    ]
    min_score: Annotated[
        float | None,
        Option("Give no label that scores less. train and evaluate suggest one.", limits=(0, 1)),
    ]


@dataclass(frozen=True, kw_only=True)
class Classification(Result):
    """The result of `classify`.

    label: The likeliest label. None below `min_score`, and for a blank text, which has no scores.
    score: The highest probability, or 0 for a blank text.
    scores: Every label's probability, likeliest first.
    labels: Where several may apply, all that score above one half, or at least `min_score`.
    value: For a model with one output, that output as it is.
    runner_up, runner_up_score: The likeliest label that was not given, and its probability.
    novelty: From 0 to 1, how unlike its training texts this one is, for a model that `train` made.
    needs_review: Whether the novelty is above one half, or the score is below `min_score`.
    """

    label: str | None
    score: float
    scores: dict[str, float]
    labels: list[str] | None = None
    value: float | None = None
    runner_up: str | None = None
    runner_up_score: float | None = None
    novelty: float | None = None
    needs_review: bool = False


def plain(fields: Fields) -> str:
    if fields["label"] is None:
        return ""
    if fields["value"] is not None:
        return f"{fields['value']:.4f}"
    shown = [fields["label"]] if fields["labels"] is None else fields["labels"]
    return "\t".join(f"{label}\t{fields['scores'][label]:.4f}" for label in shown)


def hidden_columns(fields: Fields) -> list[str]:
    """The first row decides a table's columns, so a blank one must show those of any other."""
    has_value = fields["value"] is not None or NO_VALUE in fields["warnings"]
    others = ["runner_up", "runner_up_score"] if has_value else ["value"]
    return ["scores", *["labels"] * (fields["labels"] is None), *others]


CLASSIFY = Declaration(
    name="classify",
    summary="Label each text: by default, as positive or negative.",
    implementation="crosshead.tasks.classify:Classifier",
    options=ClassifyOptions,
    inputs=TaskInputs(pairs=PAIRS),
    result=Classification,
    plain=plain,
    hidden_columns=hidden_columns,
    default_model=lambda options: ENTAILMENT_MODEL if "labels" in options else SENTIMENT_MODEL,
    hub_name="text-classification",
)
