"""An embedder does what its checkpoint declares, as sentence-transformers does, or refuses."""

import numpy
import pytest
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import crosshead
from crosshead import CrossheadError

from .. import tiny

TEXTS = ["The old man sells fruit at the market.", "Hi", "Who sells it?"]
PROMPTS = {"query": "query: ", "passage": "Represent this:"}


def write(folder, kind="qwen3", pooling="lasttoken", after=(), pool=None, body=None, **declared):
    plain = folder / "body"
    model = tiny.write(plain, kind, None, **(body or {}))
    if kind in ("t5", "flan"):
        tiny.randomise(transformers.T5EncoderModel(model.config)).save_pretrained(plain)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tiny.letters(end=2), pad_token="<1>", eos_token="<2>"
    ).save_pretrained(plain)
    parts = modules.Transformer(str(plain), max_seq_length=60)
    parts = [parts, modules.Pooling(24, pooling, **(pool or {})), *after]
    theirs = SentenceTransformer(modules=parts, **declared)
    theirs.save(str(folder), create_model_card=False)
    return theirs


def vectors(folder, texts=TEXTS, **options):
    results = crosshead.load(folder, precision="float32")(texts, **options)
    return numpy.array([result.vector for result in results])


def assert_close(actual, expected):
    numpy.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kind", "pooling", "body"),
    [
        ("qwen3", "lasttoken", {}),
        ("mistral", "lasttoken", {}),
        ("gemma3", "mean", {"use_bidirectional_attention": True}),
        ("modernbert", "cls", {}),
        ("mpnet", "mean", {}),
        ("t5", "mean", {}),
        ("flan", "mean", {}),
    ],
)
def test_each_family_gives_sentence_transformers_vectors(tmp_path, kind, pooling, body):
    write(tmp_path, kind, pooling, [modules.Normalize()], body=body)
    assert_close(vectors(tmp_path), SentenceTransformer(str(tmp_path)).encode(TEXTS))


@pytest.mark.parametrize("include_prompt", [True, False])
def test_prompts(tmp_path, include_prompt):
    pooling = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
    theirs = write(
        *(tmp_path, "modernbert", pooling),
        pool={"include_prompt": include_prompt},
        prompts=PROMPTS,
        default_prompt_name="query",
    )
    for options in ({}, {"prompt_name": "passage"}, {"prompt": "Mine, "}, {"prompt": ""}):
        assert_close(vectors(tmp_path, **options), theirs.encode(TEXTS, **options))


def test_dimensions_are_cut_and_then_scaled_to_length_one(tmp_path):
    theirs = write(tmp_path, after=[modules.Normalize()])
    expected = theirs.encode(TEXTS, truncate_dim=7, normalize_embeddings=True)
    assert_close(vectors(tmp_path, dimensions=7), expected)


def test_a_checkpoints_own_truncate_dim(tmp_path):
    theirs = write(tmp_path, after=[modules.Normalize()], truncate_dim=10)
    assert_close(vectors(tmp_path), theirs.encode(TEXTS))
    assert_close(vectors(tmp_path, normalize=True), theirs.encode(TEXTS, normalize_embeddings=True))
    wider = theirs.encode(TEXTS, truncate_dim=16, normalize_embeddings=True)
    assert_close(vectors(tmp_path, dimensions=16), wider)


@pytest.mark.parametrize("width", [24, 9], ids=["added as it is", "projected"])
def test_a_dense_module_with_a_residual(tmp_path, width):
    theirs = write(tmp_path, after=[modules.Dense(24, width, use_residual=True)])
    assert_close(vectors(tmp_path), theirs.encode(TEXTS))


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedder")
    write(folder, after=[modules.Dense(24, 9)], prompts=PROMPTS)
    return crosshead.load(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt_name": "question"}, "no prompt named 'question'.*passage"),
        ({"prompt_name": "query", "prompt": "Mine"}, "not both"),
        ({"dimensions": 10}, "dimensions is at most 9"),
        ({"dimensions": 0}, "dimensions"),
    ],
)
def test_a_call_that_cannot_be_honoured_is_refused(embed, options, message):
    with pytest.raises(CrossheadError, match=message):
        embed("Text", **options)


@pytest.mark.parametrize(
    ("file", "changes", "named"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "median"),
        ("2_Dense/config.json", {"activation_function": "torch.nn.ReLU"}, "ReLU"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        ("sentence_bert_config.json", {"transformer_task": "fill-mask"}, "transformer_task"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "SparseEncoder"),
        ("config_sentence_transformers.json", {"default_prompt_name": "lost"}, "lost"),
        ("config_sentence_transformers.json", {"truncate_dim": -3}, "truncate_dim"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(tmp_path, file, changes, named):
    write(tmp_path, after=[modules.Dense(24, 9)])
    tiny.edit(tmp_path / file, **changes)
    with pytest.raises(CrossheadError, match=named):
        crosshead.load(tmp_path, task="embed")
