"""Tokenizers that are SentencePiece models alone: Marian's, M2M100's, and some of others'."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor
from torch import Tensor

from .json_file import read_json
from .languages import HUNDRED_LANGUAGES
from .pipelines import spelled, with_line_breaks
from .tokenizer import FramePart, Pieces, Tokenizer, id_list

Files = Mapping[str, bytes]
Settings = Mapping[str, Any]

# In the order of their tokens, which follow the vocabulary and need not be in any file.
M2M100_LANGUAGES = {
    "m2m100": HUNDRED_LANGUAGES,
    "wmt21": "en ha is ja cs ru zh de",
}


class SentencePieceTokenizer(Tokenizer):
    """SentencePiece cuts the text, but each family numbers the pieces in its own way."""

    def __init__(
        self,
        files: Files,
        settings: Settings,
        processor: SentencePieceProcessor,
        ids: Mapping[str, int],
        special: Collection[str],
        single: Sequence[FramePart],
        pair: Sequence[FramePart],
        output_ids: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(files, settings, single, pair)
        added = settings["added_tokens_decoder"]
        self._processor = processor
        self._ids = {**ids, **{token["content"]: int(index) for index, token in added.items()}}
        whole = {*special, *(token["content"] for token in added.values())}
        self._whole = re.compile("|".join(map(re.escape, sorted(whole, key=len, reverse=True))))
        silent = {*special, *(token["content"] for token in added.values() if token.get("special"))}
        output_ids = output_ids or self._ids
        self._pieces = {index: piece for piece, index in output_ids.items() if piece not in silent}

    def split(self, text: str) -> Pieces:
        pieces, start, unknown = Pieces([], []), 0, self._ids["<unk>"]
        for whole in [*self._whole.finditer(text), None]:
            between = text[start : whole.start() if whole else None]
            cut = self._processor.encode(between, return_type="offset_mapping")
            pieces.ids.extend(self._ids.get(piece, unknown) for piece in cut["pieces"])
            pieces.spans.extend((start + begin, start + end) for begin, end in cut["offsets"])
            if whole:
                pieces.ids.append(self._ids[whole[0]])
                pieces.spans.append(whole.span())
                start = whole.end()
        return pieces

    def decode(self, ids: Sequence[int] | Tensor) -> str:
        pieces = [self._pieces[index] for index in id_list(ids) if index in self._pieces]
        # Pieces of the other language are unknown to the processor, which leaves their marks in.
        return self._processor.decode_pieces(pieces).replace("▁", " ").strip() if pieces else ""

    def token_id(self, token: str) -> int | None:
        return self._ids.get(token)

    def vocabulary(self) -> Mapping[str, int]:
        return self._ids


def own_ids(processor: SentencePieceProcessor, offset: int = 0) -> dict[str, int]:
    return {processor.id_to_piece(index): index + offset for index in range(len(processor))}


class TwoSidedTokenizer(SentencePieceTokenizer):
    """Each language has its own SentencePiece model."""

    def target_ids(self, text: str) -> list[int]:
        processor, ids = self._target_side
        unknown = self._ids["<unk>"]
        return [ids.get(piece, unknown) for piece in processor.encode(text, out_type=str)]

    @cached_property
    def _target_side(self) -> tuple[SentencePieceProcessor, dict[str, int]]:
        processor = SentencePieceProcessor(model_proto=self.files["target.spm"])
        return processor, {piece: index for index, piece in self._pieces.items()}


def marian(folder: Path, files: Files, settings: Settings) -> Tokenizer:
    processor = SentencePieceProcessor(model_proto=files["source.spm"])
    ids = read_json(folder / "vocab.json")
    separate = settings.get("separate_vocabs")
    output_ids = read_json(folder / "target_vocab.json") if separate else None
    languages = [piece for piece in ids if piece.startswith(">>") and piece.endswith("<<")]
    special = [token for token in ("</s>", "<unk>", "<pad>", *languages) if token in ids]
    text, end = FramePart(None), FramePart(ids["</s>"])
    return TwoSidedTokenizer(
        files, settings, processor, ids, special, [text, end], [text, text, end], output_ids
    )


def t5(folder: Path, files: Files, settings: Settings) -> Tokenizer:
    processor = SentencePieceProcessor(model_proto=files["spiece.model"])
    count = settings.get("extra_ids", 100)
    sentinels = {f"<extra_id_{n}>": len(processor) + count - 1 - n for n in range(count)}
    ids = own_ids(processor) | sentinels
    special = ["<pad>", "</s>", "<unk>", *sentinels]
    single = [FramePart(None), FramePart(ids["</s>"])]
    return SentencePieceTokenizer(files, settings, processor, ids, special, single, single * 2)


class LinedPieces(SentencePieceTokenizer):
    """Pegasus's, which has a token for a line break."""

    def decode(self, ids: Sequence[int] | Tensor) -> str:
        return with_line_breaks(super().decode(ids))


def pegasus(folder: Path, files: Files, settings: Settings) -> Tokenizer:
    """After the padding and end tokens come two masks and some spare ids, and then the pieces."""
    processor = SentencePieceProcessor(model_proto=files["spiece.model"])
    offset = settings.get("offset", 103)
    masks = [settings.get("mask_token_sent") or "<mask_1>", spelled(settings, "mask", "<mask_2>")]
    masks = [one["content"] if isinstance(one, dict) else one for one in masks]
    reserved = ["<pad>", "</s>", *masks, *(f"<unk_{n}>" for n in range(2, offset))][: offset + 2]
    ids = own_ids(processor, offset) | {token: index for index, token in enumerate(reserved)}
    text, end = FramePart(None), FramePart(ids["</s>"])
    frames = [text, end], [text, text, end]
    return LinedPieces(files, settings, processor, ids, [*reserved, "<unk>"], *frames)


def xlm_roberta(folder: Path, files: Files, settings: Settings) -> Tokenizer:
    processor = SentencePieceProcessor(model_proto=files["sentencepiece.bpe.model"])
    special = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": len(processor) + 1}
    ids = own_ids(processor, offset=1) | special
    single = [FramePart(0), FramePart(None), FramePart(2)]
    pair = [*single, FramePart(2), FramePart(None), FramePart(2)]
    return SentencePieceTokenizer(files, settings, processor, ids, special, single, pair)


def m2m100(folder: Path, files: Files, settings: Settings) -> Tokenizer:
    processor = SentencePieceProcessor(model_proto=files["sentencepiece.bpe.model"])
    ids = read_json(folder / "vocab.json")
    codes = M2M100_LANGUAGES[settings.get("language_codes", "m2m100")].split()
    languages = {f"__{code}__": len(ids) + index for index, code in enumerate(codes)}
    first, text = FramePart(languages[f"__{settings.get('src_lang') or 'en'}__"]), FramePart(None)
    special, end = ["<s>", "</s>", "<unk>", "<pad>", *languages], FramePart(ids["</s>"])
    frames = [first, text, end], [first, text, text, end]
    return SentencePieceTokenizer(files, settings, processor, ids | languages, special, *frames)
