import numpy
import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import crosshead

from .. import published, tiny

TEXTS = [*published.SENTENCES[:3], "  Spaced. ", "", "long " * 300]


def assert_same_vectors(name):
    results = crosshead.load(name, precision="float32")(TEXTS)
    expected = SentenceTransformer(name).encode(TEXTS)
    numpy.testing.assert_allclose([result.vector for result in results], expected, atol=2e-5)
    assert [result.truncated for result in results] == [False] * 5 + [True]


def test_a_published_model_gives_sentence_transformers_vectors():
    assert_same_vectors(published.MINILM)


@pytest.mark.parametrize(
    "pooling", ["cls", "max", "lasttoken", ("weightedmean", "mean_sqrt_len_tokens")]
)
def test_whatever_the_checkpoint_declares(tmp_path, pooling):
    tiny.write(tmp_path / "body", "bert", None, vocab_size=30522)
    SentenceTransformer(published.MINILM).tokenizer.save_pretrained(tmp_path / "body")
    pool = modules.Pooling(24, pooling)
    body = modules.Transformer(str(tmp_path / "body"), max_seq_length=20)
    parts = [body, pool, modules.Dense(pool.pooling_output_dimension, 5), modules.Normalize()]
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    SentenceTransformer(modules=parts, **prompts).save(
        str(tmp_path / "model"), create_model_card=False
    )
    assert_same_vectors(str(tmp_path / "model"))


def test_int8_is_the_same_in_any_batch_and_normalising_can_be_switched_off():
    embed = crosshead.load(task="embed")
    together = embed(TEXTS)
    if embed.precision == "int8":
        assert together == [embed(text) for text in TEXTS]
    raw = numpy.array(embed(TEXTS[0], normalize=False).vector)
    assert numpy.linalg.norm(raw) > 2
    numpy.testing.assert_allclose(raw / numpy.linalg.norm(raw), together[0].vector, atol=1e-5)
