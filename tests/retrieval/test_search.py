"""`search`: passages and their places, the cache of vectors, prompts and reranking."""

import json
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.nn import SequenceClassifier
from crosshead.retrieval.passages import cut
from crosshead.retrieval.sources import of_plain_text
from crosshead.tasks.embed import Embedder

from .. import tiny
from ..training import toys

LINES = [f"the {animal} is {colour}." for animal in toys.ANIMALS for colour in toys.COLOURS[:2]]


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes/more").mkdir(parents=True)
    (tmp_path / "notes/a.txt").write_text("\n".join(LINES[:8]))
    (tmp_path / "notes/more/b.md").write_bytes("\r\n\r\n".join(["# é", *LINES[8:]]).encode())
    (tmp_path / "notes/empty.txt").touch()
    return tmp_path / "notes"


@pytest.fixture
def embedded(monkeypatch, tmp_path):
    """Every text that gets a vector, with the cache switched on."""
    monkeypatch.setenv("CROSSHEAD_CACHE", str(tmp_path / "cache"))
    texts, real = [], Embedder._plan
    monkeypatch.setattr(
        Embedder,
        "_plan",
        lambda self, *given: texts.append(given[0] + given[-1]) or real(self, *given),
    )
    return texts


@given(
    st.lists(st.sampled_from(["cat", "Dog.", " ", "\n", "\r\n", "\n\n", "é" * 60])),
    st.none() | st.booleans(),
)
def test_passages_lose_no_text_and_know_their_places(tiny_classifier, parts, whole):
    text, tokenizer = "".join(parts), Checkpoint(tiny_classifier).tokenizer()
    passages = cut(of_plain_text(text, "a.txt", whole), tokenizer, 20)
    assert "".join("".join(one.text.split()) for one in passages) == "".join(text.split())
    for one in passages:
        assert text[one.start :].startswith(one.text)
        assert one.place == text.count("\n", 0, one.start) + 1
        assert len(tokenizer.split(one.text).ids) <= 20


def test_hits_are_the_nearest_passages(notes, tiny_embedder):
    hits = crosshead.search("the eel is red.", notes, model=tiny_embedder, top_k=99)
    embed = crosshead.load(tiny_embedder)
    vectors = torch.tensor(
        [one.vector for one in embed(["the eel is red.", *(hit.text for hit in hits)])]
    )
    cosines = torch.cosine_similarity(vectors[:1], vectors[1:]).tolist()
    assert [hit.score for hit in hits] == pytest.approx(sorted(cosines, reverse=True), abs=1e-5)
    assert (len(hits), hits[0].source, hits[0].place) == (12, str(notes / "more/b.md"), "line 7")
    for hit in hits:
        with open(hit.source, newline="", encoding="utf-8") as file:
            assert file.read()[hit.start : hit.end] == hit.text


def test_only_new_text_is_read_again(notes, tiny_embedder, embedded):
    first = crosshead.search("owl", notes, model=tiny_embedder)
    assert crosshead.search("owl", notes, model=tiny_embedder) == first
    (notes / "a.txt").write_text("\n".join(["a pink owl", *LINES[:8]]))
    crosshead.search("owl", notes, model=tiny_embedder)
    assert embedded[13:] == ["owl", "owl", "a pink owl"]


def test_the_models_prompts_are_used_and_a_changed_model_is_run_again(
    tmp_path, notes, tiny_embedder, embedded
):
    model = shutil.copytree(tiny_embedder, tmp_path / "e5-small-v2")
    crosshead.search("owl", notes, model=model)
    assert embedded[:2] == ["query: owl", f"passage: {LINES[0]}"]
    tiny.edit(
        model / "config_sentence_transformers.json",
        prompts={"query": "q ", "document": "passage: "},
    )
    crosshead.search("owl", notes, model=model)
    assert embedded[13:15] == ["q owl", f"passage: {LINES[0]}"]


def test_reranking_orders_by_the_other_model(tmp_path, notes, tiny_embedder, tiny_classifier):
    tiny.write(tmp_path / "reranker", "bert", SequenceClassifier, num_labels=1)
    hits = crosshead.search(
        "owl", notes, model=tiny_embedder, reranker=tmp_path / "reranker", top_k=2
    )
    every = crosshead.search("owl", notes, model=tiny_embedder, top_k=99)
    scores = [
        one.score
        for one in crosshead.load(tmp_path / "reranker")([("owl", one.text) for one in every])
    ]
    assert [hit.score for hit in hits] == sorted(scores, reverse=True)[:2]
    with pytest.raises(CrossheadError, match="one score"):
        crosshead.search("owl", notes, model=tiny_embedder, reranker=tiny_classifier)


def test_the_command_searches_a_table(command, tmp_path, tiny_embedder):
    data = toys.table(tmp_path / "a.csv", ("id", "text"), enumerate(LINES))
    given = "search", LINES[3], "--input", data, "--model", tiny_embedder, "--top-k", 1
    assert command(*given)[1] == f"1.0000\t{data}, line 5\t{LINES[3]}\n"
    hit = json.loads(command(*given, "--json", "--output", "hits.csv")[1])
    assert (hit["text"], hit["start"], hit["end"]) == (LINES[3], 0, len(LINES[3]))
    assert (tmp_path / "hits.csv").read_text().startswith("rank,text,score,source,place,start,end")


def test_a_damaged_document_does_not_stop_the_search(notes, tiny_embedder, caplog):
    (notes / "broken.pdf").write_text("no PDF")
    assert crosshead.search("owl", notes, model=tiny_embedder)
    assert "Not searched" in caplog.text
    for query, path, message in (
        (" ", notes, "query is empty"),
        ("owl", notes / "broken.pdf", "broken.pdf"),
    ):
        with pytest.raises(CrossheadError, match=message):
            crosshead.search(query, path, model=tiny_embedder)
