"""However a labelling tool exports the same work, it gives the same examples, or else a message."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers.pre_tokenizers import BertPreTokenizer

from crosshead import CrossheadError
from crosshead.data.reading import open_table
from crosshead.data.span_tags import word_bounds
from crosshead.evaluation.examples import UNFINISHED, open_examples
from crosshead.evaluation.labels import LabelMatcher, parts
from crosshead.evaluation.trained_columns import Columns
from crosshead.text.entities import group
from crosshead.text.words import words_of


@pytest.fixture
def read(tmp_path):
    def examples(task, name, content, **options):
        path = tmp_path / name
        path.write_bytes(written(name, content).encode())
        table, spec, reader = open_examples(task, path, dict.fromkeys(OPTIONS) | options, Columns())
        found = list(reader(table, spec))
        if task == "classify":
            assert [one.number for one in found] == [row.number for row in table_rows(path)]
        return found

    return examples


OPTIONS = ["column", "pair_column", "label_column", "target_file"]
OPTIONS += ["format", "encoding", "sheet", "header"]


def table_rows(path):
    return open_table(path, default_format="tsv").rows


def written(name, content):
    if isinstance(content, str):
        return content
    if name.endswith(".json"):
        return json.dumps(content, indent=1)
    if name.endswith(".jsonl"):
        return "".join(f"{json.dumps(record)}\n" for record in content)
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, sorted({key for record in content for key in record}))
    writer.writeheader()
    for record in content:
        nested = {key: cell for key, cell in record.items() if isinstance(cell, list | dict)}
        writer.writerow(record | {key: json.dumps(cell) for key, cell in nested.items()})
    return buffer.getvalue()


def entities(example):
    if example.expected is None:
        return None
    bounds = example.input.bounds
    found = group(example.expected, True)
    return [(bounds[words[0]][0], bounds[words[-1]][1], label) for label, words in found]


def result(kind, name="topic", **value):
    return {"from_name": name, "to_name": "text", "type": kind, "value": value}


def annotation(*results, **fields):
    return {"id": 7, "result": list(results), "was_cancelled": False, "lead_time": 2.5, **fields}


def choice(*labels, **fields):
    return annotation(result("choices", choices=list(labels)), **fields)


def task(text, *annotations, **data):
    guess = {"result": [result("choices", choices=["guess"])]}
    fields = {"annotations": list(annotations), "predictions": [guess], "drafts": [guess]}
    return {"id": 1, "data": {"text": text, **data}, **fields}


def minimal(at, **cells):
    kept = {"annotator": "ada@example.com", "annotation_id": at, "lead_time": 1.5}
    return {"id": at, **kept, "created_at": "2024-01-01T10:00:00Z", **cells}


def prodigy(text, answer="accept", **cells):
    return {"text": text, "_input_hash": 1, "_task_hash": 2, **cells, "answer": answer}


def choices(labels):
    return labels[0] if len(labels) == 1 else {"choices": labels}


WORK = [("Late", ["billing", "delivery"]), ("Wrong sum", ["billing"]), ("Lost", ["delivery"])]
CLASSES = {
    "doccano.csv": lambda at, text, own: {"id": at, "text": text, "label": "#".join(own)},
    "doccano-old.csv": lambda at, text, own: {"id": at, "data": text, "label": "#".join(own)},
    "doccano.jsonl": lambda at, text, own: {"id": at, "text": text, "label": own, "Comments": []},
    "doccano-old.jsonl": lambda at, text, own: {"id": at, "data": text, "label": own},
    "doccano-first.jsonl": lambda at, text, own: {
        **{"id": at, "text": text, "meta": {}, "annotation_approver": None},
        "annotations": [{"label": label, "user": 1} for label in own],
    },
    "intents.jsonl": lambda at, text, own: {"text": text, "cats": own, "entities": [[0, 4, "X"]]},
    "studio.csv": lambda at, text, own: minimal(at, headline=text, about=choices(own)),
    "studio-min.json": lambda at, text, own: minimal(at, text=text, about=choices(own)),
    "studio-trimmed.csv": lambda at, text, own: {"text": text, "topic": choices(own)},
    "studio-taxonomy.csv": lambda at, text, own: minimal(
        at, text=text, about=[{"taxonomy": [[label] for label in own]}]
    ),
    "studio.json": lambda at, text, own: task(text, choice(*own), label="imported"),
    "studio.jsonl": lambda at, text, own: task(text, choice(*own), topic="imported"),
    "prodigy.jsonl": lambda at, text, own: prodigy(text, accept=own, options=[{"id": "billing"}]),
    "spacy.json": lambda at, text, own: [
        text,
        {"cats": {label: float(label in own) for label in ("billing", "delivery")}},
    ],
}


@pytest.mark.parametrize("name", CLASSES)
def test_every_export_gives_the_same_labels(read, name):
    found = read("classify", name, [CLASSES[name](at, *row) for at, row in enumerate(WORK)])
    assert [(one.input, one.expected) for one in found] == WORK


@pytest.mark.parametrize("name", ["a.txt", "a.train", "a.csv"])
@pytest.mark.parametrize(
    "line", ["{labels} {text}", "{text} {labels}", "{labels} {text} __comment__a b"]
)
def test_fasttext(read, name, line):
    marked = [(text, " ".join(f"__label__{one}" for one in own)) for text, own in WORK]
    lines = [line.format(text=text, labels=labels) for text, labels in marked]
    found = read("classify", name, "\r\n".join(["Not yet, sorry", "", *lines]))
    assert [(one.input, one.expected) for one in found] == [("Not yet, sorry", None), *WORK]


def test_a_table_of_fasttext_labels_stays_a_table(read):
    (one,) = read("classify", "a.tsv", "label\ttext\n__label__a\tsome text\n")
    assert (one.input, one.expected) == ("some text", "__label__a")
    assert LabelMatcher(["a", "b"]).one("__label__a") == "a"
    assert LabelMatcher(["__label__a", "__label__b"]).one(["a"]) == "__label__a"


@pytest.mark.parametrize(
    ("cells", "problem", "first"),
    [
        (["a#b", "a"], None, ["a", "b"]),
        (["a#b", "b#c"], None, ["a", "b"]),
        (["a#b", "c#d"], "multi_label", ["a", "b"]),
        (["a#b", "a", "b"], "one_label", ["a#b"]),
        (["C##F#", "C#", "F#"], None, ["C#", "F#"]),
        (["#a##b", "#a", "#b"], None, ["#a", "#b"]),
        (["C#,F#", "C#", "F#", "C"], None, ["C#", "F#"]),
        (["C#", "C", "F#"], "multi_label", ["C#"]),
        (["#1", "#2", "1", "#hashtag"], "multi_label", ["#1"]),
        (["issue #1", "issue", "1"], None, ["issue #1"]),
        (["FOOD#PRICE", "FOOD#TASTE", "WINE#PRICE"], None, ["FOOD#PRICE"]),
        (["FOOD#PRICE", "FOOD#TASTE;WINE#PRICE"], "multi_label", ["FOOD#PRICE"]),
    ],
)
def test_a_hash_joins_labels_only_where_the_column_shows_it(read, cells, problem, first):
    rows = [{"text": "some text", "label": cell} for cell in cells]
    assert parts(read("classify", "a.jsonl", rows, problem=problem)[0].expected) == first


def test_a_models_labels_decide_what_a_hash_means():
    assert LabelMatcher(["a", "b"]).several("a#b") == ["a", "b"]
    assert LabelMatcher(["a", "b", "a#b"]).several("a#b") == ["a#b"]
    assert LabelMatcher(["a", "b", "a#b"]).one(["a", "b"]) == "a#b"


def test_annotators_vote_and_unfinished_work_has_no_label(read, caplog):
    cases = [
        ([choice("a"), choice("b"), choice("b")], ["b"]),
        ([choice("a"), choice("b")], None),
        ([choice("a", ground_truth=True), choice("b"), choice("b")], ["a"]),
        ([choice("a", "b"), choice("b", "a"), choice("b")], ["a", "b"]),
        ([choice("a", was_cancelled=True), choice("b")], ["b"]),
        ([choice("a", was_cancelled=True)], None),
        ([], None),
        ([annotation()], []),
    ]
    found = read("classify", "a.json", [task("some text", *given) for given, _ in cases])
    assert [one.expected for one in found] == [label for _, label in cases]
    assert [one.detail == UNFINISHED for one in found] == [label is None for _, label in cases]
    assert "evenly split on 1 of the tasks, the first at record 2" in caplog.text


def test_several_questions_are_asked_about(read):
    stars = result("rating", "stars", rating=4)
    tasks = [task("some text", annotation(stars, result("taxonomy", taxonomy=[["a", "b"]])))]
    with pytest.raises(CrossheadError, match=r"label_column=.*stars.*topic"):
        read("classify", "a.json", tasks)
    assert read("classify", "a.json", tasks, label_column=["stars"])[0].expected == "4"
    assert read("classify", "a.json", tasks, label_column=["topic"])[0].expected == ["a > b"]


def test_labels_that_begin_late_are_found(read):
    tasks = [task("some text")] * 250 + [task("some text", choice("a"))]
    assert read("classify", "a.json", tasks)[-1].expected == ["a"]


@pytest.mark.parametrize(
    ("answers", "labels"),
    [
        ("x A accept, y A reject, z A ignore", ["A", "not A", None]),
        ("x A accept, y A reject, y B accept", ["A", None, "B"]),
        ("x A accept, x B accept, y B accept", [["A", "B"], ["A", "B"], ["B"]]),
    ],
)
def test_prodigys_yes_or_no(read, answers, labels):
    rows = map(str.split, answers.split(", "))
    records = [prodigy(text, answer, label=label) for text, label, answer in rows]
    assert [one.expected for one in read("classify", "a.jsonl", records)] == labels


def test_accept_and_reject_may_be_plain_classes(read):
    rows = [{"text": "some text", "answer": answer} for answer in ("accept", "reject")]
    assert [one.expected for one in read("classify", "a.csv", rows)] == ["accept", "reject"]


def objects(spans, start="start", end="end"):
    return [{start: first, end: last, "label": label} for first, last, label in spans]


def regions(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [label]} for a, b, label in spans]


MARKED = [
    ("Ada Lovelace, of St. Ives.", [(0, 12, "PER"), (17, 25, "LOC")]),
    ("Nobody is here", []),
    ("😀 Bo\nCy 在北京", [(2, 4, "PER"), (5, 7, "PER"), (9, 11, "LOC")]),
]
SPANS = {
    "plain.jsonl": lambda at, text, own: {"text": text, "label": own},
    "plain.csv": lambda at, text, own: {"text": text, "entities": str(own)},
    "doccano-old.jsonl": lambda at, text, own: {"id": at, "data": text, "labels": own},
    "doccano.jsonl": lambda at, text, own: {
        **{"id": at, "text": text, "relations": [], "Comments": []},
        "entities": objects(own, "start_offset", "end_offset"),
    },
    "intents.jsonl": lambda at, text, own: {"text": text, "label": "a", "entities": own},
    "studio.csv": lambda at, text, own: minimal(at, text=text, ner=regions(text, own) or ""),
    "studio-min.json": lambda at, text, own: minimal(
        at, text=text, **({"label": regions(text, own)} if own else {})
    ),
    "studio.json": lambda at, text, own: task(
        text, annotation(*(result("labels", "ner", **one) for one in regions(text, own)))
    ),
    "spacy.json": lambda at, text, own: [text, {"entities": own}],
    "spacy.jsonl": lambda at, text, own: [text, {"entities": own}],
    "doc.jsonl": lambda at, text, own: {
        **{"text": text, "ents": objects(own), "sents": [{"start": 0, "end": 3}]},
        "tokens": [{"id": 0, "start": 0, "end": 1, "tag": "NN"}],
    },
    "prodigy.jsonl": lambda at, text, own: prodigy(
        text,
        tokens=[{"text": "a", "start": 0, "end": 1}],
        **({"spans": objects(own)} if own else {}),
    ),
}


@pytest.mark.parametrize("name", SPANS)
def test_every_export_gives_the_same_entities(read, name):
    found = read("tag", name, [SPANS[name](at, *row) for at, row in enumerate(MARKED)])
    assert [(one.input.text, entities(one)) for one in found] == MARKED


def test_a_model_trained_on_words_is_scored_on_the_text(read):
    records = [SPANS["prodigy.jsonl"](at, *row) for at, row in enumerate(MARKED)]
    assert entities(read("tag", "a.jsonl", records, column=["tokens"])[0]) == MARKED[0][1]


def test_a_single_document_is_one_row(read):
    (one,) = read("tag", "a.json", SPANS["doc.jsonl"](0, *MARKED[0]))
    assert entities(one) == MARKED[0][1]


WORDS = st.sampled_from(["Ada", "Zoe\u0308", "x2", "😀", "北", "-", "Привет"])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(WORDS, st.sampled_from([" ", "  ", "\r\n"]), st.booleans()), min_size=1),
    st.sampled_from([len, lambda text: len(text.encode("utf-16-le")) // 2]),
    st.booleans(),
)
def test_offsets_in_either_unit_with_stray_spaces(read, words, length, stray):
    records, wanted = [], []
    # The first row fits in one unit only, and so decides for the second.
    for own in ([("😀", " ", False), ("Lovelace", " ", True), ("is", "", False)], words):
        text, spans, places = "", [], []
        for word, gap, is_marked in own:
            if is_marked:
                spans.append([length(text), length(text + word + gap * stray), "X"])
                places.append((len(text), len(text + word), "X"))
            text += word + gap
        records.append({"text": text, "label": spans})
        wanted.append(places)
    found = read("tag", "a.jsonl", [records[0]] * 2 + records)
    assert [entities(one) for one in found[2:]] == wanted


@settings(max_examples=100)
@given(st.text("ab1é\u0301ЖZ .,-'&\n\t"))
def test_words_are_those_that_prediction_finds(text):
    tokens = [span for _, span in BertPreTokenizer().pre_tokenize_str(text)]
    assert word_bounds(text) == [(word.start, word.end) for word in words_of(text, tokens)]


def test_unfinished_rows_are_not_all_outside(read):
    good = {"text": "Ada is here", "spans": objects([(0, 3, "PER")])}
    records = [prodigy(**good, answer=answer) for answer in ("accept", "reject", "ignore")]
    assert [one.expected for one in read("tag", "a.jsonl", records)] == [
        ["B-PER", "O", "O"],
        *[None] * 2,
    ]
    rows = [{"id": 1, **good}, *[{"id": 2, "text": "Not reached", "spans": []}] * 10]
    assert [one.expected for one in read("tag", "a.jsonl", rows)[1:]] == [None] * 10
    assert read("tag", "a.jsonl", rows[:3])[-1].expected == ["O", "O"]


def test_word_tags_come_before_spans(read):
    row = {"tokens": ["Ada", "is"], "tags": ["B-A", "O"], "text": "Ada is", "spans": [[0, 3, "B"]]}
    assert read("tag", "a.jsonl", [row] * 2)[0].expected == ["B-A", "O"]
    assert read("tag", "a.jsonl", [row] * 2, label_column=["spans"])[0].expected == ["B-B", "O"]


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([[0, 12, "PER"], [4, 12, "ORG"]], "PER span 'Ada Lovelace' overlaps the ORG span"),
        ([[0, 8, "PER"]], "'Ada Love' cuts the word 'Lovelace'.*at line 3"),
        ([[1, 3, "PER"]], "cuts the word 'Ada'"),
        ([[0, 99, "PER"]], "does not lie in the text"),
        ([[3, 4, "PER"]], "holds no word"),
        ([[0, 3]], "is not a span"),
        ([{"start": 0, "end": 3, "text": "Bob", "labels": ["PER"]}], "says 'Bob'"),
    ],
)
def test_a_faulty_span_is_named_with_its_row(read, spans, message):
    rows = [{"text": "Ada Lovelace", "label": own} for own in ([[0, 3, "PER"]], spans, spans)]
    with pytest.raises(CrossheadError, match=f"a.jsonl, line 2: .*{message}"):
        read("tag", "a.jsonl", rows)


@pytest.mark.parametrize("kind", ["classify", "tag"])
@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("a.json", task("some text")),
        ("a.json", task("some text", choice("a", was_cancelled=True), source="web")),
        ("a.csv", minimal("", text="some text")),
        ("a.jsonl", prodigy("some text", "ignore", label="A", spans=objects([(0, 4, "A")]))),
        ("a.jsonl", {"id": 1, "text": "some text", "label": [], "Comments": []}),
    ],
)
def test_an_export_with_no_finished_rows(read, kind, name, record):
    with pytest.raises(CrossheadError, match=f"{name} has no finished row"):
        read(kind, name, [record] * 3)
    if "Comments" in record:  # as a trained model names its column
        with pytest.raises(CrossheadError, match="no finished row"):
            read(kind, name, [record] * 3, label_column=["label"])


def test_spans_are_no_classes(read):
    with pytest.raises(CrossheadError, match="line 1: label holds spans"):
        read("classify", "a.jsonl", [{"text": "Ada is here", "label": [[0, 3, "PER"]]}] * 2)


OUTER = ["B-ORG", "I-ORG", "I-ORG", "O", "O"]


def corpus(*columns, numbered=True):
    numbers = [map(str, range(1, 6))] * numbered
    rows = zip(*numbers, ["Bank", "of", "England", "rose", "."], *columns, strict=True)
    return ("# sent_id = 1\n" + "".join("\t".join(row) + "\n" for row in rows) + "\n") * 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("germeval.conll", corpus(OUTER, ["O", "O", "B-LOC", "O", "O"])),
        ("germeval.tsv", corpus(OUTER, "OOOOO")),
        ("universal.iob2", corpus(OUTER, "-----", ["ada", "ada", "ada", "-", "-"])),
        ("universal.iob2", corpus(OUTER, "-----", ["ada"] * 5)),
        ("2003.conll", corpus("NPNVX", ["B-NP", "B-PP", "B-NP", "B-VP", "O"], OUTER)),
        ("fine.conll", corpus(["B-A", "I-A", "I-A", "O", "O"], OUTER, numbered=False)),
    ],
)
def test_the_column_of_tags(read, name, content):
    assert [one.expected for one in read("tag", name, content)] == [OUTER] * 2


def test_two_layers_of_tags_are_asked_about(read):
    second = ["O", "O", "O", "B-EVENT", "O"]
    with pytest.raises(CrossheadError, match=r"label_column=.*3 \(.*B-ORG.*4 \("):
        read("tag", "a.conll", corpus(OUTER, second))
    assert read("tag", "a.conll", corpus(OUTER, second), label_column=["4"])[0].expected == second
