"""`load_body`, `load_model`, their tokenizer, and `save`."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file
from torch.testing import assert_close

import crosshead
from crosshead import nn

from .models import CONTEXT, QUESTION, TEXT, TEXTS, VOCABULARY, WIDTH


@pytest.mark.parametrize(
    ("name", "head", "body"),
    [
        ("classifier", nn.SequenceClassifier, nn.Encoder),
        ("tagger", nn.TokenClassifier, nn.Encoder),
        ("answerer", nn.SpanExtractor, nn.Encoder),
        ("generator", nn.LanguageModel, nn.Decoder),
        ("writer", nn.LanguageModel, nn.EncoderDecoder),
    ],
)
def test_models_load_in_float32_and_at_rest(tiny, name, head, body):
    for load, kind in ((crosshead.load_model, head), (crosshead.load_body, body)):
        model, _ = load(tiny[name].folder)
        assert isinstance(model, kind)
        assert not model.training
        assert {one.dtype for one in model.parameters()} == {torch.float32}


def test_the_tokenizer(tiny):
    model, tokenizer = crosshead.load_model(model=str(tiny["classifier"].folder))
    expected = tiny["classifier"].tokenizer.encode(QUESTION, CONTEXT)
    assert tokenizer.encode(QUESTION, CONTEXT).ids == expected.ids
    assert len(tokenizer.encode(text=QUESTION, pair=CONTEXT, limit=8).ids) == 8
    assert tokenizer.decode(ids=tokenizer.encode(TEXT, pair=None, limit=None).ids) == TEXT
    assert tokenizer.token_id(token="cat") == VOCABULARY.index("cat")
    assert tokenizer.token_id("no such token") is None

    batch = tokenizer([(QUESTION, CONTEXT), TEXT])
    ids, mask, segments = batch
    assert batch.ids is ids
    assert (ids[0].tolist(), segments[0].tolist()) == (expected.ids, expected.type_ids)
    assert mask.sum(1).tolist() == [len(expected.ids), 8]
    assert_close(model(*batch)[1], tiny["classifier"].logits(TEXT), atol=1e-4, rtol=0)


def test_what_is_saved_opens_in_transformers(tiny):
    model, tokenizer = crosshead.load_model(tiny["classifier"].folder)
    crosshead.save(model, tokenizer, "saved")
    assert json.loads(Path("saved/crosshead.json").read_text())["format_version"] >= 1
    reopened = transformers.BertForSequenceClassification.from_pretrained("saved")
    logits = reopened(tokenizer([TEXT]).ids).logits[0]
    assert_close(logits, tiny["classifier"].logits(TEXT), atol=1e-4, rtol=0)


def test_your_own_loop(tiny):
    body, tokenizer = crosshead.load_body(tiny["embedder"].folder)
    classifier = nn.SequenceClassifier(body, labels=["cat", "dog", "birds"], pooling="mean").train()
    optimiser = torch.optim.AdamW(classifier.parameters(), lr=3e-3)
    for _ in range(20):
        optimiser.zero_grad()
        logits = classifier(*tokenizer(TEXTS))
        torch.nn.functional.cross_entropy(logits, torch.arange(3)).backward()
        optimiser.step()

    crosshead.save(body, tokenizer, "saved")
    Path("saved/notes.txt").write_text("mine")
    with pytest.raises(crosshead.CrossheadError):
        crosshead.load_model("saved")
    with pytest.raises(crosshead.CrossheadError):
        crosshead.save(classifier, tokenizer, "saved")
    crosshead.save(model=classifier, tokenizer=tokenizer, folder=Path("saved"), overwrite=True)
    assert Path("saved/notes.txt").read_text() == "mine"
    assert [one.label for one in crosshead.load("saved")(TEXTS)] == ["cat", "dog", "birds"]
    assert load_file("saved/head.safetensors")["output.weight"].shape == (3, WIDTH)


def test_your_own_module_and_body_are_saved(tiny):
    class Own(torch.nn.Module):
        def __init__(self, body):
            super().__init__()
            self.reader, self.top = body, torch.nn.Linear(8, 2)

        def forward(self, ids):
            return self.top(self.reader(ids))

    _, tokenizer = crosshead.load_body(tiny["embedder"].folder)
    model = Own(nn.Encoder(nn.Config(len(VOCABULARY), 8, 2, 1, gated=True))).eval()
    crosshead.save(model, tokenizer, "saved")
    again = Own(crosshead.load_body("saved")[0])
    again.load_state_dict(load_file("saved/head.safetensors"), strict=False)
    assert_close(again(tokenizer(TEXTS).ids), model(tokenizer(TEXTS).ids))
