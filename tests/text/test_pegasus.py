"""Pegasus's tokenizer, from either kind of file."""

import io

import pytest
import sentencepiece
import transformers
from transformers.convert_slow_tokenizer import PegasusConverter

import crosshead

from .. import published, tiny


@pytest.mark.parametrize("file", ["spiece.model", "tokenizer.json"])
def test_ids_and_line_breaks(tmp_path, file):
    tiny.write(tmp_path, "pegasus", vocab_size=200)
    (tmp_path / "tokenizer.json").unlink()
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(published.SENTENCES),
        model_writer=model,
        vocab_size=90,
        minloglevel=2,
        user_defined_symbols=["<n>"],
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    )
    (tmp_path / "spiece.model").write_bytes(model.getvalue())
    # transformers needs protobuf to open the file, so its converter is handed the pieces.
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = [(processor.id_to_piece(at), processor.get_score(at)) for at in range(90)]
    theirs = transformers.PegasusTokenizer(**PegasusConverter.convert_from_spm(pieces))
    if file == "tokenizer.json":
        theirs.backend_tokenizer.save(str(tmp_path / file))
        (tmp_path / "spiece.model").unlink()

    summarize = crosshead.load(tmp_path, "summarize")
    ours, lines = summarize.tokenizer, "Good morning.<n>Fine. <n> The house is small."
    for text in [*published.SENTENCES[:4], lines, "Two<mask_1> run<mask_2><unk_7> ☃"]:
        assert ours.encode(text).ids == theirs(text).input_ids
    assert ours.encode("Fine.", "Good.").ids == theirs("Fine.", "Good.").input_ids
    assert ours.decode(ours.encode(lines).ids) == "Good morning.\nFine.\nThe house is small."
    assert summarize("The house is small.", max_new_tokens=3).score < 0
