"""Every kind of tokenizer file gives transformers' ids."""

import shutil
from functools import cache
from itertools import product

import pytest
import transformers
from huggingface_hub import hf_hub_download, list_repo_files

from crosshead import CrossheadError
from crosshead.checkpoints.families import FAMILIES
from crosshead.text.loading import SETTINGS_FILES, load_tokenizer

from .. import published, tiny

TEXTS = [
    *published.SENTENCES[:4],
    "",
    "😀 Zoë  Müller-Lüdenscheidt flew to Thiruvananthapuram.",
    "It's 3.50 €, isn't it ? 日本語 ﬁn",
]
CASES = [
    (published.SENTIMENT, "distilbert", ["vocab.txt"]),
    (published.NER, "bert", ["vocab.txt"]),
    (published.MINILM, "bert", ["tokenizer.json"]),  # saved with padding and truncation inside
    (published.GPT2, "gpt2", ["tokenizer.json"]),
    (published.GPT2, "gpt2", ["vocab.json", "merges.txt"]),
    (published.ROBERTA, "roberta", ["tokenizer.json"]),
    (published.ROBERTA, "roberta", ["vocab.json", "merges.txt"]),
    (published.BART_MNLI, "bart", ["tokenizer.json"]),
    (published.T5, "t5", ["tokenizer.json"]),
    (published.T5, "t5", ["spiece.model"]),
    pytest.param(published.XLM_ROBERTA, "xlm-roberta", ["tokenizer.json"], marks=pytest.mark.large),
    (published.XLM_ROBERTA, "xlm-roberta", ["sentencepiece.bpe.model"]),
]
reference = cache(transformers.AutoTokenizer.from_pretrained)


def from_files(folder, name, family, files):
    for file in [*files, *set(SETTINGS_FILES) & set(list_repo_files(name))]:
        shutil.copy(hf_hub_download(name, file), folder / file)
    return load_tokenizer(folder, FAMILIES[family].tokenizer_class)


@pytest.mark.parametrize(("name", "family", "files"), CASES)
def test_ids_pairs_and_decoding(tmp_path, name, family, files):
    ours, theirs = from_files(tmp_path, name, family, files), reference(name)
    for text in [*TEXTS, "long " * 300]:
        ids = theirs(text).input_ids
        assert ours.encode(text).ids == ids
        if theirs.unk_token_id not in ids:
            assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=True)
    for limit, pair in product((None, 11, 12, 20), [TEXTS[:3:2], TEXTS[2::-2], [TEXTS[2]] * 2]):
        expected = theirs(*pair, truncation=bool(limit), max_length=limit)
        tokens = ours.encode(*pair, limit=limit)
        assert tokens.ids == expected.input_ids
        assert tokens.truncated == (tokens.ids != ours.encode(*pair).ids)
        if "bert" in family and "roberta" not in family:
            assert tokens.segments == expected.encodings[0].type_ids


@pytest.mark.parametrize("file", ["tokenizer.json", "vocab.txt"])
def test_tokens_and_settings_that_fine_tuning_added(tmp_path, file):
    from_files(tmp_path, published.MINILM, "bert", [file])
    tiny.edit(tmp_path / "added_tokens.json", covid19=30522)
    changes = {"additional_special_tokens": ["[unused1]"], "tokenize_chinese_chars": False}
    tiny.edit(tmp_path / "tokenizer_config.json", **changes)
    text = "covid19 [unused1] 日本"
    expected = transformers.BertTokenizer.from_pretrained(tmp_path)(text).input_ids
    assert load_tokenizer(tmp_path, "BertTokenizer").encode(text).ids == expected
    tiny.edit(tmp_path / "added_tokens.json", covid19=40000)
    with pytest.raises(CrossheadError, match="stated id"):
        load_tokenizer(tmp_path, "BertTokenizer")


@pytest.mark.filterwarnings("ignore:Recommended")
def test_marian(tmp_path):
    tiny.write_marian_tokenizer(tmp_path, targets=["fra", "spa"])
    ours = load_tokenizer(tmp_path, "MarianTokenizer")
    theirs = transformers.MarianTokenizer.from_pretrained(tmp_path)
    for text in [*TEXTS, ">>spa<< Good morning."]:
        assert ours.encode(text).ids == theirs(text).input_ids
    for ids in ([99, 50, 95, 7, 1, 60, 0], ours.encode(TEXTS[2]).ids):
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=True)


def test_a_vocabulary_for_a_tokenizer_that_we_lack_is_refused(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\n")
    tiny.edit(tmp_path / "tokenizer_config.json", tokenizer_class="BertJapaneseTokenizer")
    with pytest.raises(CrossheadError, match="BertJapaneseTokenizer"):
        load_tokenizer(tmp_path, "BertTokenizer")
