"""Tokenizers that come as SentencePiece models alone: Marian's, and some of T5's and XLM-R's."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor
from torch import Tensor

from .json_file import read_json
from .tokenizer import FramePart, Pieces, Tokenizer, id_list

Files = Mapping[str, bytes]
Settings = Mapping[str, Any]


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


def xlm_roberta(folder: Path, files: Files, settings: Settings) -> Tokenizer:
    processor = SentencePieceProcessor(model_proto=files["sentencepiece.bpe.model"])
    special = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": len(processor) + 1}
    ids = own_ids(processor, offset=1) | special
    single = [FramePart(0), FramePart(None), FramePart(2)]
    pair = [*single, FramePart(2), FramePart(None), FramePart(2)]
    return SentencePieceTokenizer(files, settings, processor, ids, special, single, pair)
