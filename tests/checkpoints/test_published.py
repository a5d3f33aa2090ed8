"""Published checkpoints give transformers' tokens and logits."""

import pytest
import torch
import transformers

import crosshead
from crosshead.nn import EncoderDecoder, LanguageModel, SpanExtractor

from .. import published

SMALL = [published.SENTIMENT, published.RERANKER, published.GPT2, published.T5]
LARGE = [published.BERT, published.NER, published.ROBERTA, published.XLM_ROBERTA]
LARGE += [published.BART_CNN, published.BART_MNLI, "openai-community/gpt2"]
LARGE += [published.FLAN, published.SQUAD]
MODELS = [*SMALL, *(pytest.param(name, marks=pytest.mark.large) for name in LARGE)]


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_logits(name, caplog):
    ours, tokenizer = crosshead.load_model(name)
    assert not [record for record in caplog.records if record.name == "crosshead"]
    architecture = transformers.AutoConfig.from_pretrained(name).architectures[0]
    theirs = getattr(transformers, architecture).from_pretrained(name, dtype=torch.float32)
    ids, mask, _ = tokenizer(published.SENTENCES[:3])
    if isinstance(ours.body, EncoderDecoder) and isinstance(ours, LanguageModel):
        target = torch.nn.functional.pad(ids[:, :3], (1, 0), value=ours.body.config.start_token)
        actual = ours(ids, target, mask)
        expected = theirs(ids, attention_mask=mask, decoder_input_ids=target).logits
    elif isinstance(ours, SpanExtractor):
        actual, expected = ours(ids, mask)[1], theirs(ids, attention_mask=mask).end_logits
    else:
        actual, expected = ours(ids, mask), theirs(ids, attention_mask=mask).logits
    if actual.shape[:2] == mask.shape:
        actual, expected = actual[mask], expected[mask]
    # Real logits reach 100 and more, where float32 itself is good to about 1e-5 a step.
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-5)


@pytest.mark.parametrize(
    "name", [published.MINILM, pytest.param(published.BERT, marks=pytest.mark.large)]
)
@torch.no_grad()
def test_a_published_body_under_a_new_head_saves_and_loads(name, tmp_path):
    body, tokenizer = crosshead.load_body(name)
    model = crosshead.nn.SequenceClassifier(body, labels=3).eval()
    crosshead.save(model, tokenizer, tmp_path)
    batch = tokenizer([("A pair", "of texts.")])
    scores = crosshead.load(tmp_path, precision="float32")(("A pair", "of texts.")).scores
    assert [scores[label] for label in model.labels] == pytest.approx(
        model(*batch).softmax(-1)[0].tolist(), abs=1e-5
    )
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path)(
        "A pair", "of texts.", return_tensors="pt"
    )
    expected = transformers.AutoModel.from_pretrained(tmp_path)(**inputs).last_hidden_state
    torch.testing.assert_close(body(*batch), expected, atol=1e-4, rtol=0)
