"""Bodies that fit no published family. Their keys and tensors go by the names in `crosshead.nn`.

Saved models depend on those names: renaming one there calls for a table here.
"""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

from ...nn import Config, Decoder, Encoder, EncoderDecoder, LayerSpec
from ...nn.stacks import Body
from ..family import Family, Settings

KEYS = {field.name: field.name for field in fields(Config) if field.name != "origin"}
# Files hold every key. A field added to Config needs, here, the value that older files imply.
DEFAULTS: Settings = {}


def layer_specs(settings: Settings) -> dict[str, Any]:
    """JSON has made the specs dictionaries, and their tuples lists."""
    if not isinstance(layers := settings["layers"], list | tuple):
        return {}
    specs: Any = (
        {key: tuple(one) if isinstance(one, list) else one for key, one in spec.items()}
        for spec in layers
    )
    return {"layers": tuple(LayerSpec(**spec) for spec in specs)}


def aliases(settings: Settings) -> list[tuple[str, ...]]:
    tables = ("encoder.embeddings.tokens.weight", "decoder.embeddings.tokens.weight")
    return [tables] if settings["decoder_vocab_size"] is None else []


def native(kind: str, build: Callable[[Config], Body]) -> Family:
    return Family(
        model_type=f"crosshead-{kind}",
        architecture="CrossheadModel",
        prefix="",
        build=build,
        defaults=DEFAULTS,
        fields=KEYS,
        switches=layer_specs,
        names=None,
        heads={},
        aliases=aliases,
    )


NATIVE = (
    native("encoder", Encoder),
    native("decoder", Decoder),
    native("decoder-only", partial(Decoder, cross_attention=False)),
    native("encoder-decoder", EncoderDecoder),
)
