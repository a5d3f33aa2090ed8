"""Tokenizers that run on the `tokenizers` library: tokenizer.json, WordPiece and byte-level BPE."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors
from torch import Tensor

from .tokenizer import FramePart, Pieces, Tokenizer, id_list

ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
CLEANS_UP = "clean_up_tokenization_spaces"
# What that setting joins to the word before it.
CLINGING = (".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re")
LONG_TEXT = 20_000  # characters


class PipelineTokenizer(Tokenizer):
    def __init__(
        self,
        pipeline: tokenizers.Tokenizer,
        files: Mapping[str, bytes],
        settings: Mapping[str, Any],
    ) -> None:
        # A tokenizer.json remembers the last call's padding and truncation; neither is meant.
        pipeline.no_padding()
        pipeline.no_truncation()
        self._pipeline = pipeline
        self.keeps_spaces = isinstance(pipeline.decoder, decoders.ByteLevel)
        self.only_appends = self.keeps_spaces or "ByteFallback" in str(pipeline.decoder)
        super().__init__(files, settings, frame_of(pipeline, 1), frame_of(pipeline, 2))

    def split(self, text: str) -> Pieces:
        if len(text) > LONG_TEXT:  # only the batch call lets other threads run meanwhile
            (encoding,) = self._pipeline.encode_batch([text], add_special_tokens=False)
        else:
            encoding = self._pipeline.encode(text, add_special_tokens=False)
        return Pieces(encoding.ids, encoding.offsets)

    def decode(self, ids: Sequence[int] | Tensor) -> str:
        text = self._pipeline.decode(id_list(ids))
        return cleaned_up(text) if self.settings.get(CLEANS_UP) and not self.only_appends else text

    def token_id(self, token: str) -> int | None:
        return self._pipeline.token_to_id(token)

    def vocabulary(self) -> Mapping[str, int]:
        return self._pipeline.get_vocab()

    def added_tokens(self) -> Mapping[int, tuple[str, bool]]:
        added = self._pipeline.get_added_tokens_decoder().items()
        return {index: (token.content, token.special) for index, token in added}

    def to_json(self) -> str:
        return self._pipeline.to_str()


class LinedPipeline(PipelineTokenizer):
    """Pegasus's, which has a token for a line break."""

    def decode(self, ids: Sequence[int] | Tensor) -> str:
        return with_line_breaks(super().decode(ids))


def cleaned_up(text: str) -> str:
    """Without the spaces that a tokenizer leaves before punctuation."""
    text = text.replace(" ' ", "'")
    for ending in CLINGING:
        text = text.replace(f" {ending}", ending)
    return text


def with_line_breaks(text: str) -> str:
    return re.sub(" ?<n> ?", "\n", text)


def frame_of(pipeline: tokenizers.Tokenizer, texts: int) -> list[FramePart]:
    """Find where the special tokens go by framing a sample."""
    probe = tokenizers.Tokenizer(models.WordLevel({"text": 0}, unk_token="text"))
    if pipeline.post_processor is not None:
        probe.post_processor = pipeline.post_processor
    sample = probe.encode("text", "text" if texts == 2 else None)
    marks = zip(sample.ids, sample.type_ids, sample.special_tokens_mask, strict=True)
    return [FramePart(token if special else None, segment) for token, segment, special in marks]


def spelled(settings: Mapping[str, Any], role: str, default: str) -> str:
    named = settings.get(f"{role}_token") or default
    return named["content"] if isinstance(named, dict) else named


def with_id(pipeline: tokenizers.Tokenizer, token: str) -> tuple[str, int]:
    return token, pipeline.encode(token, add_special_tokens=False).ids[0]


def from_json(folder: Path, settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    pipeline = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    # As in transformers, tokenizer_config.json has the last word.
    if isinstance(pipeline.normalizer, normalizers.BertNormalizer):
        normalizer = pipeline.normalizer
        normalizer.lowercase = settings.get("do_lower_case", normalizer.lowercase)
        normalizer.strip_accents = settings.get("strip_accents", normalizer.strip_accents)
        chinese = settings.get("tokenize_chinese_chars", normalizer.handle_chinese_chars)
        normalizer.handle_chinese_chars = chinese
    # transformers gives SmolLM2 GPT-2's splitter, without the file's step for digits. The two
    # differ only in a run of spaces before a digit.
    is_chat = "chat_template" in settings or (folder / "chat_template.jinja").exists()
    if is_chat and str(settings.get("tokenizer_class")).startswith("GPT2Tokenizer"):
        steps = pipeline.pre_tokenizer
        if str(steps).startswith("Sequence(pretokenizers=[Digits(individual_digits=True), Byte"):
            pipeline.pre_tokenizer = steps[1]
    if isinstance(pipeline.pre_tokenizer, pre_tokenizers.ByteLevel):
        splitter = pipeline.pre_tokenizer
        splitter.add_prefix_space = settings.get("add_prefix_space", splitter.add_prefix_space)
    add_tokens(pipeline, settings, [])
    return pipeline


def word_pieces(folder: Path, settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    roles = ("unk", "sep", "pad", "cls", "mask")
    special = {role: spelled(settings, role, f"[{role.upper()}]") for role in roles}
    model = models.WordPiece.from_file(str(folder / "vocab.txt"), unk_token=special["unk"])
    pipeline = tokenizers.Tokenizer(model)
    pipeline.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings.get("do_lower_case", True),
    )
    pipeline.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    pipeline.decoder = decoders.WordPiece()
    add_tokens(pipeline, settings, list(special.values()))
    pipeline.post_processor = processors.BertProcessing(
        with_id(pipeline, special["sep"]), with_id(pipeline, special["cls"])
    )
    return pipeline


def byte_pairs(folder: Path, settings: Mapping[str, Any], framed: bool) -> tokenizers.Tokenizer:
    """GPT-2's scheme. RoBERTa and BART frame the text with <s> and </s> as well."""
    model = models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
    pipeline = tokenizers.Tokenizer(model)
    prefix_space = settings.get("add_prefix_space", False)
    pipeline.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=prefix_space)
    pipeline.decoder = decoders.ByteLevel()
    if not framed:
        add_tokens(pipeline, settings, [spelled(settings, "eos", "<|endoftext|>")])
        return pipeline
    default = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}
    special = {role: spelled(settings, role, token) for role, token in default.items()}
    add_tokens(pipeline, settings, list(special.values()))
    # The mask stands for a word together with the space before it.
    pipeline.add_special_tokens([tokenizers.AddedToken(special["mask"], lstrip=True, special=True)])
    pipeline.post_processor = processors.RobertaProcessing(
        with_id(pipeline, special["sep"]),
        with_id(pipeline, special["cls"]),
        add_prefix_space=prefix_space,
    )
    return pipeline


def add_tokens(
    pipeline: tokenizers.Tokenizer, settings: Mapping[str, Any], special: list[str]
) -> None:
    """New tokens take the next free id, so they go in by the order of their stated ids."""
    added, known = settings["added_tokens_decoder"], pipeline.get_added_tokens_decoder()
    for index in sorted(added, key=int):
        token = added[index]["content"]
        flags = {flag: added[index][flag] for flag in ADDED_TOKEN_FLAGS if flag in added[index]}
        if int(index) not in known:
            pipeline.add_tokens([tokenizers.AddedToken(token, **flags)])
        if pipeline.token_to_id(token) != int(index):
            raise ValueError(f"the added token {token!r} cannot have its stated id {index}")
    for key in ("additional_special_tokens", "extra_special_tokens"):
        listed = settings.get(key) or []
        listed = listed.values() if isinstance(listed, dict) else listed
        special = special + [one["content"] if isinstance(one, dict) else one for one in listed]
    present = {
        token.content for token in pipeline.get_added_tokens_decoder().values() if token.special
    }
    pipeline.add_special_tokens([token for token in special if token not in present])
