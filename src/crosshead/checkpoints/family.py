"""A family of checkpoints is data: how its config.json reads, and what it calls each tensor."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import CrossheadError
from ..nn import Config
from ..nn.config import Activation
from ..nn.heads import Head
from ..nn.stacks import Body

Settings = Mapping[str, Any]  # a config.json
# Our name for a module (or one tensor) to theirs. Several of theirs are stacked into one of ours.
Names = Mapping[str, str | tuple[str, ...]]

MAX_LAYERS = 1_000

ACTIVATION_NAMES: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
    "tanh": "tanh",
}

# Options of any family that we implement at one value only.
UNIVERSAL = {
    "add_cross_attention": False,
    "pruned_heads": {},
    "quantization_config": None,
    "auto_map": None,  # the checkpoint's own code, which we never run
}


@dataclass(frozen=True)
class HeadLayout:
    architecture: str  # the transformers class that has this head
    names: Names
    options: Callable[[Settings], dict[str, Any]] = lambda settings: {}
    other_architectures: tuple[str, ...] = ()
    prefix: str | None = None  # before the body's names, if not the family's


@dataclass(frozen=True)
class Family:
    model_type: str
    architecture: str  # the transformers class of the bare body
    prefix: str  # before the body's names when a head is present
    build: Callable[[Config], Body]
    defaults: Settings  # for the keys that a config.json may leave out
    fields: Mapping[str, str]  # Config fields that are simply keys under another name
    switches: Callable[[Settings], dict[str, Any]]  # all other Config fields
    names: Names | Callable[[Config], Names] | None  # None: the tensors go by our own names
    heads: Mapping[type[Head], HeadLayout]
    # Groups of names for one tensor. A file may hold any of them; we write the first.
    aliases: Callable[[Settings], Sequence[tuple[str, ...]]] = lambda settings: ()
    supported: Settings = field(default_factory=dict)  # more options with one implemented value
    transposed: tuple[str, ...] = ()  # endings of the matrices stored as (inputs, outputs)
    # Stored matrices that hold two of ours, one above the other: a module's name to theirs.
    halved: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    shifted: tuple[str, ...] = ()  # endings of the norms' weights that are stored less 1
    applies: Callable[[Settings], bool] = lambda settings: True  # among those of one model_type
    frozen_bias: str | None = None  # optional, stored as (1, vocabulary), and never trained
    strays: str = r"position_ids|token_type_ids"  # in the body's part of a file, but not needed
    tokenizer_class: str | None = None  # for tokenizer files that name none
    body_is_language_model: bool = False  # its vocabulary head has no weights of its own
    always_claims_tying: bool = False  # so config.json is no guide to which tensors are tied
    saved_with_head: Callable[[Config], Settings] = lambda config: {}  # more keys of config.json
    task_prefixes: bool = False  # a prefix on the input, such as "summarize: ", names the task
    translates_only: bool = False
    target_tokens: bool = False  # a token such as >>de<< names the language to write
    language_tokens: bool = False  # a token before each text, in and out, names its language
    chats: bool = False  # a checkpoint with a chat template is meant for chat
    learning_rate: float | None = None  # for fine-tuning, where the width is no guide

    def complete(self, settings: Settings) -> Settings:
        return {**self.defaults, **settings}

    def read_config(self, settings: Settings) -> dict[str, Any]:
        """The arguments of the Config that a config.json describes."""
        settings = self.complete(settings)
        for key, value in {**UNIVERSAL, **self.supported}.items():
            if settings.get(key) not in (value, None):
                raise CrossheadError(
                    f"config.json sets {key} to {settings[key]!r}, which Crosshead does not "
                    "implement. Choose a checkpoint without that option."
                )
        renamed = {ours: settings[theirs] for ours, theirs in self.fields.items()}
        return renamed | self.switches(settings)

    def write_config(self, config: Config, original: Settings) -> dict[str, Any]:
        """`original`, brought up to date with whatever `config` changed in the plain fields."""
        before = self.complete(original)
        values = {theirs: getattr(config, ours) for ours, theirs in self.fields.items()}
        return {**original, **{key: value for key, value in values.items() if value != before[key]}}

    def body_names(self, ours: str, config: Config, prefix: str | None = None) -> tuple[str, ...]:
        """The stored names of one of the body's tensors."""
        if self.names is None:
            return (ours,)
        names = self.names(config) if callable(self.names) else self.names
        return tuple((prefix or self.prefix) + name for name in translate(ours, names))


def translate(ours: str, names: Names) -> tuple[str, ...]:
    """Look a tensor up by its own name or its module's, with `{n}` for the layer's number."""
    number = re.search(r"\d+", ours)
    pattern = ours.replace(number[0], "{n}", 1) if number else ours
    module, _, kind = pattern.rpartition(".")
    theirs, ending = (names[pattern], "") if pattern in names else (names[module], f".{kind}")
    stacked = (theirs,) if isinstance(theirs, str) else theirs
    return tuple(name.format(n=number and number[0]) + ending for name in stacked)


def stacked_rows(rows: int, parts: int, config: Config) -> list[int]:
    """How a stacked matrix divides. Three parts are queries, keys and values."""
    queries = config.heads * (config.head_width or config.width // config.heads)
    return [queries, *[(rows - queries) // 2] * 2] if parts == 3 else [rows // parts] * parts


def within(ours: str, theirs: str, names: Names) -> Names:
    """The table of a part, under its name on either side."""
    return {
        ours + key: theirs + name if isinstance(name, str) else tuple(theirs + one for one in name)
        for key, name in names.items()
    }


def activation(name: str) -> Activation:
    if name not in ACTIVATION_NAMES:
        raise CrossheadError(
            f"config.json asks for the activation {name!r}, which Crosshead does not implement. "
            f"Choose a checkpoint that uses one of: {', '.join(ACTIVATION_NAMES)}."
        )
    return ACTIVATION_NAMES[name]


def if_tied(settings: Settings, *names: str) -> tuple[str, ...]:
    return names if settings.get("tie_word_embeddings", True) else ()


def first_set(settings: Settings, *keys: str) -> Any:
    return next(settings[key] for key in keys if settings.get(key) is not None)
