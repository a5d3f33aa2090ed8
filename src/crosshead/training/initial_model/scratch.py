"""A new body with a new vocabulary. Each has a published shape, so transformers opens it."""

from collections.abc import Iterator
from typing import Any

from torch import nn

from ...checkpoints.families.bert import BERT
from ...checkpoints.families.gpt2 import GPT2
from ...declarations.training import Settings
from ...nn import Config, LanguageModel
from ...nn.stacks import Body
from ...text.tokenizer import Tokenizer
from ..data.corpus import Corpus, texts_of
from ..objectives import Objective
from ..objectives.language import DEFAULT_SEQUENCE_LENGTH
from .presets import PRESETS, follows_published
from .vocabulary import END, PAD, learn_vocabulary

MAX_POSITIONS = 512
PIECE = 1000  # characters; learning merges is slow on a longer stretch without a space


def scratch_body(
    objective: Objective, corpus: Corpus, settings: Settings
) -> tuple[Body, Tokenizer]:
    preset, kind = PRESETS[str(settings["scratch"])], objective.scratch_body
    published = follows_published(objective.name, settings, corpus)
    size = settings["vocabulary"] or (preset.vocabulary if published else preset.short_vocabulary)
    # A language model is never asked about a position that it has not practised.
    running = not corpus.train.examples[0].expected and objective.head is LanguageModel
    limit = settings["max_tokens"] or (DEFAULT_SEQUENCE_LENGTH if running else MAX_POSITIONS)
    tokenizer = learn_vocabulary(all_texts(objective, corpus), size, kind, limit)

    family = {"encoder": BERT, "decoder": GPT2}.get(kind, preset.translator)
    sizes = {name: getattr(preset, name) for name in ("layers", "heads", "feed_forward_width")}
    sizes["attention_dropout"] = 0.0
    sizes |= {f"decoder_{name}": value for name, value in sizes.items()}
    sizes |= {"vocab_size": len(tokenizer.vocabulary()), "width": preset.width, "start_token": PAD}
    sizes |= {"max_positions": limit, "scale_embeddings": True}
    tokens = {"pad_token_id": PAD, "eos_token_id": END, "bos_token_id": END}
    written = {theirs: sizes[ours] for ours, theirs in family.fields.items() if ours in sizes}
    written |= {"model_type": family.model_type, **tokens}
    generation: dict[str, Any] = dict(tokens) if kind != "encoder" else {}
    if kind == "encoder-decoder":
        written |= {"activation_function": "relu", "forced_eos_token_id": None}
        generation |= {"decoder_start_token_id": PAD, "num_beams": preset.beams}
        generation |= {"length_penalty": preset.length_penalty}
    origin = {"config.json": written, "generation_config.json": generation}
    body = family.build(Config(**family.read_config(written), origin=origin))
    for module in body.modules():
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)
    return body, tokenizer


def all_texts(objective: Objective, corpus: Corpus) -> Iterator[str]:
    for example in corpus.train.examples:
        written = objective.scratch_body != "encoder" and example.expected
        for text in (*texts_of(example), *([written] if written else ())):
            yield from (text[start : start + PIECE] for start in range(0, len(text), PIECE))
