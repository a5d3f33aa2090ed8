"""Chooses a tokenizer from the files in a folder."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import tokenizers

from ..errors import CrossheadError
from . import pipelines, sentence_pieces
from .chat_template import TEMPLATE_FILE
from .json_file import json_bytes, read_json
from .tokenizer import Tokenizer

SETTINGS_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    TEMPLATE_FILE,
)
VOCABULARY_FILES = (  # sets that are enough on their own, the preferred first
    ("source.spm", "target.spm", "vocab.json", "target_vocab.json"),
    ("source.spm", "target.spm", "vocab.json"),
    ("tokenizer.json",),
    ("vocab.json", "sentencepiece.bpe.model"),
    ("vocab.txt",),
    ("vocab.json", "merges.txt"),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
)
WHOLE_SHARE = 0.9  # of a model's tokens; some have a few per cent more than their vocabulary
UNMERGED_TOKENS = 256  # the bytes
ALL_TOKENIZER_FILES = {*SETTINGS_FILES, *(name for names in VOCABULARY_FILES for name in names)}


def tokenizer_files(present: Collection[str]) -> list[str]:
    """Which of these files are needed; none if they do not make a tokenizer."""
    for names in VOCABULARY_FILES:
        if all(name in present for name in names):
            return [*(name for name in SETTINGS_FILES if name in present), *names]
    return []


def load_tokenizer(folder: Path, default_class: str | None, size: int = 0) -> Tokenizer:
    """`default_class` says how to cut text, where the folder has a vocabulary but no class.

    `size` is the number of tokens that the model has.
    """
    names = tokenizer_files([path.name for path in folder.iterdir()])
    if not names:
        raise CrossheadError(
            "there is no tokenizer (tokenizer.json, vocab.txt, vocab.json with merges.txt, or a "
            "SentencePiece model). Save the tokenizer into the same folder."
        )
    written = read_json(folder / "tokenizer_config.json", optional=True)
    if default_class and not written.get("tokenizer_class"):
        written["tokenizer_class"] = default_class  # so that it can be saved beside any body
    added = read_json(folder / "added_tokens.json", optional=True)
    settings = {
        "added_tokens_decoder": {index: {"content": token} for token, index in added.items()},
        **read_json(folder / "special_tokens_map.json", optional=True),
        **written,
    }
    try:
        files = {name: (folder / name).read_bytes() for name in names}
        check_whole(files, size)
        return build(folder, files | {"tokenizer_config.json": json_bytes(written)}, settings)
    except CrossheadError:
        raise
    except Exception as error:  # the tokenizers library raises nothing narrower
        raise CrossheadError(
            f"the tokenizer in {names[-1]} is damaged ({error}). Download the model again."
        ) from error


def check_whole(files: Mapping[str, bytes], size: int) -> None:
    """A file of lines that is cut short still loads, and turns words into unknown tokens."""
    if "vocab.txt" in files:
        name, expected = "vocab.txt", size - files.get("added_tokens.json", b"").count(b":")
    elif "merges.txt" in files:
        name, expected = "merges.txt", len(json.loads(files["vocab.json"])) - UNMERGED_TOKENS
    else:
        return
    if (lines := len(files[name].splitlines())) < WHOLE_SHARE * expected:
        raise CrossheadError(
            f"{name} has {lines:,} lines, where about {expected:,} are needed, so it is empty or "
            "cut short. Download the model again."
        )


def build(folder: Path, files: Mapping[str, bytes], settings: Mapping[str, Any]) -> Tokenizer:
    kind = settings.get("tokenizer_class", "").removesuffix("Fast").removesuffix("Tokenizer")
    if "source.spm" in files:
        return sentence_pieces.marian(folder, files, settings)
    if "spiece.model" in files and kind == "T5":
        return sentence_pieces.t5(folder, files, settings)
    if "spiece.model" in files and kind == "Pegasus":
        return sentence_pieces.pegasus(folder, files, settings)
    if "tokenizer.json" in files and kind == "Pegasus":
        return pipelines.LinedPipeline(pipelines.from_json(folder, settings), files, settings)
    if "sentencepiece.bpe.model" in files and kind == "XLMRoberta":
        return sentence_pieces.xlm_roberta(folder, files, settings)
    if "sentencepiece.bpe.model" in files and kind == "M2M100":
        return sentence_pieces.m2m100(folder, files, settings)
    if "tokenizer.json" in files:
        pipeline = pipelines.from_json(folder, settings)
    elif "vocab.txt" in files and kind in ("Bert", "DistilBert", "Electra"):
        pipeline = pipelines.word_pieces(folder, settings)
    elif "merges.txt" in files and kind in ("GPT2", "Roberta", "Bart"):
        pipeline = pipelines.byte_pairs(folder, settings, framed=kind != "GPT2")
    else:
        raise CrossheadError(
            f"Crosshead does not implement the {settings.get('tokenizer_class', 'tokenizer')} of "
            "these files. Choose a checkpoint that has a tokenizer.json."
        )
    return pipelines.PipelineTokenizer(pipeline, files, settings)


def files_of(tokenizer: object) -> dict[str, bytes]:
    """The files that would load as this tokenizer."""
    if isinstance(tokenizer, Tokenizer):
        return dict(tokenizer.files)
    if isinstance(tokenizer, tokenizers.Tokenizer):
        settings = json_bytes({"tokenizer_class": "PreTrainedTokenizerFast"})
        return {"tokenizer.json": tokenizer.to_str().encode(), "tokenizer_config.json": settings}
    raise CrossheadError(
        "The tokenizer must be one from crosshead.load_body, or a tokenizers.Tokenizer, "
        f"not {type(tokenizer).__name__}."
    )
