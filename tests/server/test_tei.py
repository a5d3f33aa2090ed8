"""TEI's routes, with the library and the tokenizers as oracles."""

import math

import pytest
import tokenizers
from huggingface_hub import InferenceClient

import crosshead

from .. import published

LONG = "Good. " * 300 + "Bad. " * 300


def post(server, path, **body):
    reply = server.http.post(path, json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_embed(server):
    embed = crosshead.load(published.MINILM)
    assert post(server, "/embed", inputs="Hi.") == [embed("Hi.").vector]
    options = {"dimensions": 4, "normalize": False}
    assert post(server, "/embed", inputs=["a", LONG], **options) == [
        one.vector for one in embed(["a", LONG], **options)
    ]
    left = post(server, "/embed", inputs=LONG, truncation_direction="Left")
    assert left == [embed("Bad. " * 127).vector]
    prompted = post(server, "/tei/fills/embed", inputs="Hi.", prompt_name="query")
    assert prompted == post(server, "/tei/fills/embed", inputs="Q: Hi.")


def test_predict(server, classify):
    def ranked(text):
        return [{"score": s, "label": label} for label, s in classify(text).scores.items()]

    assert post(server, "/predict", inputs="Fine.") == ranked("Fine.")
    assert post(server, "/predict", inputs=["a", "b"]) == ranked(("a", "b"))
    assert post(server, "/predict", inputs=[["a"], ["a", "b"]]) == [ranked("a"), ranked(("a", "b"))]
    assert post(server, "/predict", inputs=LONG) == ranked(LONG)
    assert post(server, "/predict", inputs=LONG, truncate=True) == ranked("Good. " * 255)
    high, low = (one["score"] for one in post(server, "/predict", inputs="So so.", raw_scores=True))
    assert 1 / (1 + math.exp(low - high)) == pytest.approx(classify("So so.").score)


def test_rerank(server, folders):
    texts = ["one", "two cats", "3"]
    results = crosshead.load(folders["ranks"])([("cat", text) for text in texts])
    order = sorted(range(3), key=lambda at: -results[at].score)
    assert post(server, "/rerank", query="cat", texts=texts) == [
        {"index": at, "score": results[at].score} for at in order
    ]
    assert post(server, "/rerank", query="cat", texts=texts, raw_scores=True, return_text=True) == [
        {"index": at, "score": results[at].value, "text": texts[at]} for at in order
    ]


def test_tokenize(server):
    text = "Café 日本 unbelievably"
    theirs = tokenizers.Tokenizer.from_pretrained(published.MINILM)
    theirs.no_padding()
    (first, *own, last), _ = post(server, "/tokenize", inputs=[text, ""])
    assert [one["id"] for one in (first, *own, last)] == theirs.encode(text).ids
    assert first == {"id": 101, "text": "[CLS]", "special": True, "start": None, "stop": None}
    assert [text.encode()[one["start"] : one["stop"]].decode() for one in own] == [
        one["text"] for one in own
    ]
    assert post(server, "/tokenize", inputs=text, add_special_tokens=False) == [own]


def test_info(server):
    info = InferenceClient(server.url, provider="hf-inference", token="unused").get_endpoint_info()
    assert (info["model_id"], info["max_input_length"]) == (published.MINILM, 256)
    assert info["model_type"] == {"embedding": {"pooling": "mean"}}
    ranks = server.http.get("/tei/ranks/info").json()
    assert (ranks["model_id"], list(ranks["model_type"])) == ("ranks", ["reranker"])


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/embed", {"inputs": []}, 422, "inputs: the list is empty"),
        ("/embed", {"inputs": ["a"] * 257}, 413, "inputs: the limit"),
        ("/embed", {"inputs": LONG, "truncate": False}, 413, "truncate is false"),
        ("/embed", {"inputs": "a", "prompt_name": "b"}, 422, "no prompt named 'b'"),
        ("/predict", {"inputs": ["a", "b", "c"]}, 422, "inputs"),
        ("/predict", {"inputs": LONG, "truncate": False}, 413, "truncate is false"),
        ("/rerank", {"query": "a", "texts": ["a"], "top_n": 1}, 422, "top_n: this is not"),
        ("/rerank", {"query": "a" * 10**5, "texts": ["a"] * 99}, 413, "query: the text times"),
        ("/tokenize", {"inputs": ["a"] * 257}, 413, "inputs: the limit"),
        ("/tokenize", {"inputs": "." * 100_001}, 413, "100,000 tokens"),
        ("/tei/gpt2/rerank", {"query": "a", "texts": ["a"]}, 424, "needs a classifier"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_its_cause(server, path, body, status, named):
    reply = server.http.post(path, json=body)
    assert (reply.status_code, list(reply.json())) == (status, ["error", "error_type"])
    assert named in reply.json()["error"]
