"""The settings of `train`. A stored run holds these names, so none may change."""

from typing import Annotated, TypedDict

from ..options import File, Option
from .generation import LanguageOptions, PrefixOptions
from .shared import (
    DeviceOptions,
    ExampleOptions,
    ModelOptions,
    PlainTextOptions,
    PrecisionOptions,
    ThresholdOptions,
)

MANY = 10**6
PROBLEMS = ("one_label", "multi_label", "regression")


class StartSettings(ModelOptions, PrecisionOptions, total=False):
    scratch: Annotated[str | None, Option("Start from nothing.", choices=("tiny", "base"))]
    vocabulary: Annotated[
        int | None, Option("Tokens to learn from scratch.", limits=(300, 500_000))
    ]
    freeze: Annotated[bool | None, Option("Train the head alone, as classify does on a CPU.")]
    lora: Annotated[
        bool | None, Option("Train and save a small adapter, and not the weights.", flag="--lora")
    ]
    lora_rank: Annotated[int | None, Option("The adapter's rank. By default, 16.", limits=(1, 256))]


class DataSettings(
    ExampleOptions, PlainTextOptions, LanguageOptions, PrefixOptions, ThresholdOptions, total=False
):
    valid: Annotated[File | None, Option("A file of examples to validate on.")]
    valid_target_file: Annotated[File | None, Option("The right outputs of those examples.")]
    valid_fraction: Annotated[
        float | None, Option("Or validate on this share of the data.", limits=(0.0001, 0.5))
    ]
    problem: Annotated[str | None, Option("What a classifier's labels mean.", choices=PROBLEMS)]
    unlabelled: Annotated[File | None, Option("More texts for a classifier, with no labels.")]
    balance: Annotated[bool | None, Option("Give rare classes more weight, as is the default.")]
    max_tokens: Annotated[
        int | None, Option("The longest sequence to train on.", limits=(16, 8192))
    ]


class StepSettings(TypedDict, total=False):
    epochs: Annotated[float | None, Option("Passes over the examples.", limits=(0.001, MANY))]
    steps: Annotated[int | None, Option("Or the number of updates.", limits=(1, 10**9))]
    batch_tokens: Annotated[int | None, Option("Tokens in each update.", limits=(1, 10**7))]
    learning_rate: Annotated[float | None, Option("The rate at its peak.", limits=(1e-12, MANY))]
    warmup: Annotated[float | None, Option("The share of steps before that peak.", limits=(0, 1))]
    weight_decay: Annotated[float | None, Option("AdamW's weight decay.", limits=(0, 10))]
    dropout: Annotated[float | None, Option("By default, the checkpoint's own.", limits=(0, 0.9))]
    label_smoothing: Annotated[float | None, Option("0, or 0.1 from scratch.", limits=(0, 0.9))]
    clip: Annotated[
        float | None, Option("The largest gradient norm; 0 for none.", limits=(0, MANY))
    ]
    patience: Annotated[
        int | None,
        Option("Stop after so many validations with no gain; 0: never.", limits=(0, MANY)),
    ]


class Settings(StartSettings, DataSettings, StepSettings, total=False):
    """What a run stores. Within a run every key is present, and None leaves it the choice."""

    minutes: Annotated[float | None, Option("Fit the run into this time.", limits=(0.001, MANY))]
    seed: Annotated[int, Option("Decides the split, order and dropout.", 0, limits=(0, 2**63 - 1))]
    save_every: Annotated[float, Option("Minutes between checkpoints.", 5.0, limits=(0, MANY))]


class RunOptions(DeviceOptions, total=False):
    resume: Annotated[
        bool | None, Option("Go on with the run in the output folder.", flag="--resume")
    ]
    overwrite: Annotated[
        bool | None, Option("Replace the model in that folder.", flag="--overwrite")
    ]


class TrainOptions(Settings, RunOptions): ...
