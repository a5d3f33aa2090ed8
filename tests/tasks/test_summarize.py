import pytest
import transformers

import crosshead

from .. import published, tiny
from .test_translate import sources_read

ARTICLE = " ".join(published.SENTENCES)


@pytest.mark.large
@pytest.mark.parametrize("name", [published.T5, published.BART_CNN])
def test_float32_generates_what_transformers_generates(name):
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    settings = dict(theirs.config.task_specific_params["summarization"])
    (ids,) = theirs.generate(
        **tokenizer(settings.pop("prefix", "") + ARTICLE, return_tensors="pt"), **settings
    )
    result = crosshead.load(name, "summarize", precision="float32")(ARTICLE)
    assert result.text == tokenizer.decode(ids, skip_special_tokens=True).strip()


@pytest.fixture
def summarize(tmp_path):
    tiny.write(tmp_path, "bart")
    tiny.edit(tmp_path / "config.json", task_specific_params={"summarization": {"max_length": 6}})
    tiny.edit(
        tmp_path / "generation_config.json", suppress_tokens=[0, 1, 2, 3, 4, 5, *range(100, 120)]
    )
    return crosshead.load(tmp_path)


def test_all_of_a_long_document_is_read_and_the_summary_stays_short(summarize):
    seen = sources_read(summarize)
    result = summarize(" ".join(f"Fact {number} holds." for number in range(200)))
    read = "".join(map(summarize.tokenizer.decode, seen))
    assert all(f"Fact {number} holds." in read for number in range(200))
    assert not result.truncated
    assert 0 < len(result.text) <= 64


def test_a_limit_holds_for_the_whole_summary(summarize):
    assert 0 < len(summarize(ARTICLE, max_new_tokens=8).text) <= 8


def test_a_model_that_does_not_shorten_still_ends(summarize):
    assert len(summarize(ARTICLE, min_new_tokens=60, max_new_tokens=60).text) > len(ARTICLE) / 2


def test_empty_and_very_short_texts(summarize):
    assert summarize(" ").text == ""
    assert "may invent" in summarize("Hi", min_new_tokens=5).warnings[0]
