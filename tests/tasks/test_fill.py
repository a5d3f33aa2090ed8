import pytest
import transformers

import crosshead

from .. import published, tiny


@pytest.mark.parametrize(
    "name",
    [
        published.ROBERTA,
        *(pytest.param(one, marks=pytest.mark.large) for one in (published.BERT, published.BART)),
    ],
)
def test_both_masks_are_filled_as_by_transformers_in_either_spelling(name):
    fill, theirs = (
        crosshead.load(name, "fill", precision="float32"),
        transformers.pipeline("fill-mask", name),
    )
    result = fill("It was [MASK] and [MASK].")
    assert fill("It was <mask> and [mask].") == result
    expected = theirs(f"It was {theirs.tokenizer.mask_token} and {theirs.tokenizer.mask_token}.")
    assert [[(one.token, one.score) for one in mask] for mask in result.masks] == [
        [(one["token_str"].strip(), pytest.approx(one["score"], abs=1e-4)) for one in mask]
        for mask in expected
    ]


def test_every_mask_of_a_long_text_is_filled_and_none_is_a_warning(tmp_path):
    tiny.write(tmp_path, "bert")
    fill = crosshead.load(tmp_path)
    result = fill("some [MASK] words " * 40, top_k=2)
    assert ([len(mask) for mask in result.masks], result.truncated) == ([2] * 40, False)
    assert "no mask" in fill("Nothing to do.").warnings[0]


def test_a_decoder_is_refused(tmp_path):
    tiny.write(tmp_path, "gpt2")
    with pytest.raises(crosshead.CrossheadError, match="not trained to fill"):
        crosshead.load(tmp_path, "fill")
