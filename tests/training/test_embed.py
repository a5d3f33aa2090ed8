"""`train embed` and `evaluate embed`: pairs, triplets and scored pairs."""

import numpy
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import losses, modules
from sklearn.metrics import ndcg_score

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.evaluation import metrics
from crosshead.training.data.corpus import read_files
from crosshead.training.data.negatives import clustered
from crosshead.training.objectives import OBJECTIVES
from crosshead.training.run.settings import settings_of

from . import toys

STEPS = {"learning_rate": 0.01, "dropout": 0, "threads": 1}
ROWS = [
    (f"{a} {b}", f"the {b} {a}", f"a {a} near {b}")
    for a in toys.ANIMALS[:3]
    for b in toys.COLOURS[:3]
]


def logits_and_loss(data, folder):
    objective = OBJECTIVES["embed"](settings_of({}))
    split, checkpoint = read_files("embed", data, objective.settings)[0], Checkpoint(folder)
    objective.prepare(split, None)
    objective.attach(checkpoint, checkpoint.tokenizer(), torch.device("cpu"))
    units = objective.all_units(split)
    logits = objective.outputs(objective.load(checkpoint), units)
    return logits, objective.loss(logits, objective.targets(units), 0.0, 1 / len(units)).item()


@pytest.mark.parametrize(
    "header",
    [
        ("query", "positive"),
        ("anchor", "positive", "negative"),
        ("sentence1", "sentence2", "score"),
    ],
)
def test_the_losses_are_those_of_sentence_transformers(tmp_path, tiny_embedder, header):
    model = SentenceTransformer(str(tiny_embedder))
    model.append(modules.Dense(24, 10))
    model.save(str(tmp_path / "dense"))
    scores = torch.rand(len(ROWS))
    is_scored = "score" in header
    rows = [
        (*row[:2], score) if is_scored else row[: len(header)]
        for row, score in zip(ROWS, scores.tolist(), strict=True)
    ]
    columns = list(zip(*rows, strict=True))[: len(header) - is_scored]
    loss = losses.CoSENTLoss(model) if is_scored else losses.MultipleNegativesRankingLoss(model)
    expected = loss.compute_loss_from_embeddings(
        [torch.tensor(model.encode(list(one))) for one in columns], scores
    )
    _, ours = logits_and_loss(toys.table(tmp_path / "a.csv", header, rows), tmp_path / "dense")
    assert ours == pytest.approx(expected.item(), abs=1e-4)


def test_a_right_passage_is_never_a_negative(tmp_path, tiny_embedder):
    rows = [("cat", "red"), ("cat", "blue"), ("dog", "red"), ("owl", "cat")] * 2
    logits, _ = logits_and_loss(
        toys.table(tmp_path / "a.csv", ("query", "passage"), rows), tiny_embedder
    )
    assert (logits[:4] < -100).tolist() == [[0, 1, 1], [1, 0, 1], [0, 0, 0], [0, 0, 0]]


@given(st.lists(st.integers(0, 9), min_size=1), st.integers(1, 4), st.booleans())
def test_every_row_comes_once_in_a_pass(passages, together, mined):
    neighbours = torch.tensor([[one, (one + 1) % 10, one] for one in range(10)]) if mined else None
    order = clustered(passages, together, neighbours, numpy.random.default_rng(0))
    assert sorted(order) == list(range(len(passages)))


def test_passages_that_are_alike_follow_each_other():
    neighbours = torch.tensor([[one, one ^ 1] for one in range(40)])
    order = clustered(range(40), 1, neighbours, numpy.random.default_rng(0))
    assert (order[::2] ^ 1 == order[1::2]).all()


def test_questions_learn_to_find_their_passages(tmp_path, out, tiny_embedder):
    data = toys.pairs(tmp_path / "a.csv")
    before = crosshead.evaluate("embed", data, tiny_embedder)
    crosshead.train("embed", data, out, model=tiny_embedder, steps=60, **STEPS)
    after = crosshead.evaluate("embed", data, out)
    assert before["recall_at_1"] < 50
    assert (after["passages"], after["recall_at_1"], after["mrr"], after["ndcg"]) == (
        6,
        100,
        100,
        100,
    )


def test_a_stopped_run_gives_the_same_model(tmp_path, out, tiny_embedder, interrupt_at):
    data, settings = toys.pairs(tmp_path / "a.csv"), {"model": tiny_embedder, "steps": 6, **STEPS}
    whole = crosshead.train("embed", data, tmp_path / "whole", **settings)
    interrupt_at(3)
    with pytest.raises(KeyboardInterrupt):
        crosshead.train("embed", data, out, **settings)
    assert crosshead.train("embed", data, out, resume=True, threads=1).history == whole.history


@pytest.mark.parametrize("header", [("id", "Question", "Answer"), ("", "query", "document")])
def test_a_column_of_ids_is_no_score(tmp_path, tiny_embedder, header):
    data = toys.table(tmp_path / "a.csv", header, [(at, *row[:2]) for at, row in enumerate(ROWS)])
    assert crosshead.evaluate("embed", data, tiny_embedder)["queries"] == len(ROWS)


@given(st.lists(st.sets(st.integers(0, 14), min_size=1), min_size=1, max_size=4))
def test_rankings(right):
    report = metrics.rankings(right, [list(range(10))] * len(right))
    relevance = [[at in own for at in range(15)] for own in right]
    assert report["ndcg"] == pytest.approx(
        100 * ndcg_score(relevance, [range(15, 0, -1)] * len(right), k=10)
    )
    assert report["mrr"] == pytest.approx(
        100 * numpy.mean([(min(own) < 10) / (min(own) + 1) for own in right])
    )
    assert report["recall_at_5"] == pytest.approx(
        100 * numpy.mean([sum(own[:5]) / sum(own) for own in relevance])
    )


def test_one_passage_teaches_nothing(tmp_path, out):
    data = toys.table(tmp_path / "a.csv", ("query", "passage"), [(row[0], "same") for row in ROWS])
    with pytest.raises(CrossheadError, match="line 2: every row has this passage"):
        crosshead.train("embed", data, out)


@pytest.mark.parametrize(
    ("header", "numbers", "scored"),
    [
        (("question", "passage", "votes"), [3, 0, 5], False),
        (("english", "german", "year"), [2001, 1999, 2020], False),
        (("english", "german", "row"), range(1, 10), False),
        (("english", "german", "gold"), [3.5, 0, 5], True),
        (("question", "passage", "Relevance"), [80, 0, 100], True),
    ],
)
def test_not_every_column_of_numbers_is_a_score(tmp_path, header, numbers, scored):
    rows = [(*row[:2], numbers[at % len(numbers)]) for at, row in enumerate(ROWS)]
    columns = {"column": [header[0]], "pair_column": header[1]}
    split = read_files("embed", toys.table(tmp_path / "a.csv", header, rows), settings_of(columns))
    assert (split[0].examples[0].expected != ()) == scored
