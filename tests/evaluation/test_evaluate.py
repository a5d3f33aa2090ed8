import json
import math

import pytest
import sacrebleu
import seqeval.metrics
import sklearn.metrics
import torch
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import CrossheadError
from crosshead.evaluation import metrics
from crosshead.evaluation.labels import LabelMatcher
from crosshead.nn import SequenceClassifier
from crosshead.text.entities import group

from .. import published, tiny

labels = st.sampled_from("abc")
tags = st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B"])


@given(st.lists(st.tuples(labels, labels), min_size=1))
def test_label_metrics_are_scikit_learns(pairs):
    expected, predicted = zip(*pairs, strict=True)
    ours = metrics.one_label(expected, predicted, [1.0] * len(expected))
    theirs = sklearn.metrics.classification_report(
        expected, predicted, output_dict=True, zero_division=0
    )
    assert ours["accuracy"] == pytest.approx(100 * theirs["accuracy"])
    assert ours["macro_f1"] == pytest.approx(100 * theirs["macro avg"]["f1-score"])
    assert set(ours["by_label"]) == {*expected, *predicted}
    for label, scores in ours["by_label"].items():
        assert scores["precision"] == pytest.approx(100 * theirs[label]["precision"])
        assert scores["recall"] == pytest.approx(100 * theirs[label]["recall"])
    assert sum(one["count"] for one in ours["confusions"]) == sum(a != b for a, b in pairs)


@given(st.lists(st.lists(st.tuples(tags, tags), min_size=1), min_size=1))
def test_entity_f1_is_seqevals(sentences):
    sides = [[[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1)]
    ours = metrics.matches(*([group(own, True) for own in side] for side in sides))
    assert ours["f1"] == pytest.approx(100 * seqeval.metrics.f1_score(*sides, zero_division=0))


@pytest.mark.parametrize(
    ("expected", "predicted", "exact", "f1"),
    [
        (["The Cat!"], "a cat", 100, 100),
        (["cat sat down"], "cat cat", 0, 40),  # one word in common: precision 1/2, recall 1/3
        (["dog", "black cat"], "cat", 0, 200 / 3),
        (["cat"], None, 0, 0),
        ([], None, 100, 100),
        ([], "cat", 0, 0),
    ],
)
def test_answers_are_compared_as_squad_defines(expected, predicted, exact, f1):
    scores = metrics.answers([expected], [predicted])
    assert (scores["exact_match"], scores["f1"]) == pytest.approx((exact, f1))


@pytest.mark.parametrize(("good", "bad"), [("1", "0"), ("Positive ", "negative"), ("1.0", "0.0")])
def test_classify_by_name_or_number_with_a_row_unlabelled(command, tmp_path, good, bad):
    rows = [("Lovely.", good), ("Dreadful.", bad), ("Superb.", bad), ("A mess.", bad), ("Hm.", "")]
    (tmp_path / "a.csv").write_text("sentence,label\n" + "".join(f"{a},{b}\n" for a, b in rows))
    report = json.loads(command("evaluate", "classify", "a.csv", "--json")[1])
    assert (report["examples"], report["skipped"], report["accuracy"]) == (4, 1, 75)
    assert report["confusions"] == [{"expected": "NEGATIVE", "predicted": "POSITIVE", "count": 1}]
    assert "75.00" in command("evaluate", "classify", "a.csv")[1]


def test_a_number_past_the_models_labels_is_named_with_its_line(tmp_path, tiny_classifier):
    (tmp_path / "a.csv").write_text("text,label\nOne,1\nTwo,2\n")
    with pytest.raises(
        CrossheadError, match="line 3: the label '2' is none of the model's: ham, spam"
    ):
        crosshead.evaluate("classify", tmp_path / "a.csv", tiny_classifier)


def test_labels_that_begin_with_a_number_are_not_indices():
    assert LabelMatcher(["1 star", "2 stars", "3 stars"]).one("1") == "1 star"
    assert LabelMatcher(["-1", "1"]).one("1.0") == "1"


def test_with_several_labels_an_empty_cell_means_none(tmp_path, tiny_classifier):
    (tmp_path / "a.csv").write_text("text,label\nOne,ham\nTwo,\n")
    assert (
        crosshead.evaluate("classify", tmp_path / "a.csv", tiny_classifier, multi_label=True)[
            "examples"
        ]
        == 2
    )


def test_lists_that_pandas_wrote_into_cells_and_short_questions(tmp_path):
    (tmp_path / "a.tsv").write_text("tokens\ttags\n['Ada', 'left']\t['B-PER', 'O']\n")
    assert crosshead.evaluate("tag", tmp_path / "a.tsv")["f1"] == 100
    (tmp_path / "a.tsv").write_text("tokens\ttags\n['Ada' 'left']\t['B-PER' 'O']\n")
    with pytest.raises(CrossheadError, match="line 2: tokens holds a list"):
        crosshead.evaluate("tag", tmp_path / "a.tsv")
    row = "Who won?\tAda Lovelace won the prize.\t{'text': ['Ada Lovelace'], 'answer_start': [0]}"
    (tmp_path / "b.tsv").write_text(f"question\tcontext\tanswers\n{row}\n")
    assert crosshead.evaluate("answer", tmp_path / "b.tsv")["exact_match"] == 100


def test_several_labels_and_numbers(tmp_path):
    texts, path = published.SENTENCES[:6], tmp_path / "a.tsv"
    tiny.write(
        tmp_path / "several",
        "bert",
        SequenceClassifier,
        num_labels=9,
        problem_type="multi_label_classification",
    )
    own = [
        ",".join(label[-1] for label in one.labels)
        for one in crosshead.load(tmp_path / "several")(texts)
    ]
    path.write_text(
        "text\tlabels\n" + "".join(f"{a}\t{b}\n" for a, b in zip(texts, own, strict=True))
    )
    assert crosshead.evaluate("classify", path, tmp_path / "several")["f1"] == 100

    tiny.write(tmp_path / "number", "bert", SequenceClassifier, num_labels=1)
    own = [
        f"{one.value + 2:.6f}".replace(".", ",")
        for one in crosshead.load(tmp_path / "number")(texts)
    ]
    path.write_text(
        "text\tscore\n" + "".join(f"{a}\t{b}\n" for a, b in zip(texts, own, strict=True))
    )
    report = crosshead.evaluate("classify", path, tmp_path / "number")
    assert (report["pearson"], report["mean_squared_error"]) == pytest.approx((100, 4), abs=1e-3)


def test_a_word_that_yields_no_token_leaves_the_tags_aligned(tmp_path):
    pairs = "\u200b O|Ada I-PER|Lovelace I-PER|\u200b O|lived O|in O|London B-LOC|. B-ORG"
    (tmp_path / "a.txt").write_text(pairs.replace("|", "\n"))
    report = crosshead.evaluate("tag", tmp_path / "a.txt")
    assert (report["precision"], report["f1"]) == (100, 80)


def test_squad_with_an_unanswerable_question(tmp_path):
    asked = [
        {"question": "Where did Ada live?", "answers": [{"text": "Paris"}, {"text": "the London"}]},
        {"question": "Where did she live?", "answers": []},
    ]
    squad = {"data": [{"paragraphs": [{"context": "Ada lived in London.", "qas": asked}]}]}
    (tmp_path / "a.json").write_text(json.dumps(squad))
    report = crosshead.evaluate("answer", tmp_path / "a.json")
    assert (report["exact_match"], report["f1"], report["rightly_declined"]) == (50, 50, 0)


def test_parallel_files_stay_aligned_and_must_be_equally_long(tmp_path, translate):
    english = [
        "The house\u2028is small.",
        "Two dogs run\racross a field.",
        "Please close the door.",
    ]
    german = [
        "Das Haus ist klein.",
        "Zwei Hunde laufen über ein Feld.",
        "Bitte schließen Sie die Tür.",
    ]
    (tmp_path / "a.en").write_bytes("\n".join(english).encode())
    (tmp_path / "a.de").write_text("\n".join(german) + "\n\n")
    report = crosshead.evaluate("translate", tmp_path / "a.en", target_file=tmp_path / "a.de")
    written = [result.text for result in translate(english, target="de")]
    assert report["bleu"] == sacrebleu.corpus_bleu(written, [german]).score
    assert report["chrf"] == sacrebleu.corpus_chrf(written, [german]).score
    assert "tok:13a" in report["bleu_signature"]
    (tmp_path / "a.de").write_text("\n".join(german[:2]))
    with pytest.raises(CrossheadError, match=r"a\.en has 3 lines but .*a\.de has 2"):
        crosshead.evaluate("translate", tmp_path / "a.en", target_file=tmp_path / "a.de")


def test_rouge_of_a_models_own_summary_is_full(tmp_path):
    article = " ".join(published.SENTENCES)
    summary = crosshead.load(published.T5, "summarize")(article, beams=1).text
    records = [{"article": article, "highlights": one} for one in (summary, "xyzzy")]
    (tmp_path / "a.json").write_text(json.dumps(records))
    report = crosshead.evaluate("summarize", tmp_path / "a.json", published.T5, beams=1)
    assert [report[name] for name in ("rouge1", "rouge2", "rougeL", "rougeLsum")] == [50] * 4


@torch.no_grad()
def test_perplexity_is_transformers_and_scores_each_token_once(tmp_path):
    theirs, path = tiny.write(tmp_path, "gpt2"), tmp_path / "a.txt"
    ids = torch.tensor([tiny.letters().encode("A short text.").ids])
    path.write_text("A short text.")
    report = crosshead.evaluate("generate", path, tmp_path, precision="float32")
    assert report["perplexity"] == pytest.approx(math.exp(theirs(ids, labels=ids).loss), rel=1e-4)
    path.write_text("A long text. " * 40)
    assert crosshead.evaluate("generate", path, tmp_path)["tokens"] == 13 * 40 - 1


@torch.no_grad()
def test_masked_perplexity_hides_each_token_in_turn(tmp_path):
    theirs, path = tiny.write(tmp_path, "bert"), tmp_path / "a.txt"
    ids, hidden = torch.tensor(tiny.letters().encode("Short").ids).repeat(5, 1), torch.eye(5).bool()
    loss = theirs(ids.masked_fill(hidden, 4), labels=ids.masked_fill(~hidden, -100)).loss
    path.write_text("Short")
    report = crosshead.evaluate("fill", path, tmp_path, precision="float32")
    assert report["perplexity"] == pytest.approx(math.exp(loss), rel=1e-4)


def test_embeddings_are_scored_by_how_they_rank_pairs(tmp_path):
    rows = [
        "A dog runs.,A dog is running.,5",
        "A dog runs.,A cat sleeps.,2",
        "A dog runs.,Taxes rose.,0",
    ]
    (tmp_path / "a.csv").write_text("\n".join(["sentence1,sentence2,score", *rows]))
    assert crosshead.evaluate("embed", tmp_path / "a.csv")["spearman"] == pytest.approx(100)
