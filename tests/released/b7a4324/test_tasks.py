"""`crosshead.load`, and the eight tasks from Python."""

import dataclasses
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import crosshead

from .forms import assert_holds, released
from .models import (
    CONTEXT,
    CONTROLS,
    EMBEDDER,
    HASTY,
    LONG,
    MASKED,
    QUESTION,
    SEARCHES,
    TAGS,
    TEXT,
    TEXTS,
    VOCABULARY,
)

SEARCH_OPTIONS = """beams max_new_tokens min_new_tokens length_penalty early_stopping
    repetition_penalty no_repeat_ngram_size"""
SHORT = {"max_new_tokens": 4}
# For each task: a model, an input, what else it needs, its result, and its options.
TASKS = {
    "classify": ("classifier", TEXT, {}, "Classification", "labels template multi_label"),
    "tag": ("tagger", TEXT, {}, "Tagging", ""),
    "answer": (
        "answerer",
        (QUESTION, CONTEXT),
        {},
        "Answer",
        "top_k allow_no_answer max_answer_tokens",
    ),
    "fill": ("filler", MASKED, {}, "Filling", "top_k"),
    "translate": (
        "writer",
        TEXT,
        SHORT | {"target": "de"},
        "Generation",
        f"source target prefix keep split_sentences {SEARCH_OPTIONS}",
    ),
    "summarize": ("writer", TEXT, SHORT, "Generation", f"prefix {SEARCH_OPTIONS}"),
    "generate": (
        "generator",
        TEXT,
        SHORT,
        "Generation",
        f"temperature top_k top_p seed stop {SEARCH_OPTIONS}",
    ),
    "embed": ("embedder", TEXT, {}, "Embedding", "normalize"),
}


def named(names, numbers):
    return dict(zip(names, numbers.tolist(), strict=True))


@pytest.mark.parametrize("name", TASKS)
def test_every_task_is_called_alike(tiny, loaded, name):
    model, given, needed, kind, options = TASKS[name]
    task, nothing = loaded(model, name), dict.fromkeys(options.split())
    assert isinstance(task, crosshead.Task)
    assert task.name == name
    result = task(given, **needed)
    assert isinstance(result, getattr(crosshead, kind))
    expected = released(result)
    assert result.truncated is False
    assert isinstance(result.warnings, list)

    assert_holds(released(task([given, given], progress=False, **needed)), [expected] * 2)
    assert_holds(released(list(task.iterate(iter([given]), total=1, **needed))), [expected])
    assert_holds(released(task(inputs=given, **nothing | needed)), expected)
    assert task([], **needed) == []

    # Options given once hold for each call, and None does not undo them.
    settled = crosshead.load(
        model=str(tiny[model].folder), task=name, precision="float32", **nothing | needed
    )
    assert_holds(released(settled(given, **nothing)), expected)

    assert_holds(dataclasses.asdict(result), expected)
    assert pickle.loads(pickle.dumps(result)) == result
    assert released(type(result)(**{key: getattr(result, key) for key in expected})) == expected
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.truncated = True
    for wrong in (lambda: task(3, **needed), lambda: task(given, no_such_option=1, **needed)):
        with pytest.raises(crosshead.CrossheadError):
            wrong()


def test_task_can_be_subscripted():
    assert crosshead.Task[crosshead.Classification].__origin__ is crosshead.Task


def test_a_checkpoint_says_its_task(loaded):
    for name in ("classify", "tag", "answer", "fill", "generate"):
        assert loaded(TASKS[name][0]).name == name


@pytest.mark.parametrize("precision", ["auto", "float32", "int8", "bfloat16"])
def test_precision_device_and_threads(tiny, loaded, precision):
    task = crosshead.load(tiny["classifier"].folder, precision=precision, device="cpu", threads=1)
    # Without the kernels, float32 stands in for int8.
    allowed = {"int8", "float32"} if precision in ("auto", "int8") else {precision}
    assert task.precision in allowed
    assert (task.device, task.threads) == (torch.device("cpu"), 1)
    assert isinstance(task.model, crosshead.nn.SequenceClassifier)
    assert task.tokenizer.decode(task.tokenizer.encode(TEXT).ids) == TEXT
    assert task(TEXT).scores == pytest.approx(loaded("classifier")(TEXT).scores, abs=0.05)


def test_the_kernels_can_be_switched_off(tiny, monkeypatch):
    monkeypatch.setenv("CROSSHEAD_KERNELS", "none")
    task = crosshead.load(tiny["classifier"].folder, device=torch.device("cpu"), threads=None)
    assert task.precision == "float32"


def test_what_cannot_be_loaded(tiny, tmp_path):
    folder = tiny["classifier"].folder
    for options in (
        {"model": tmp_path},
        {"model": folder, "task": "no such task"},
        {"model": folder, "task": "translate"},
        {"model": folder, "precision": "no such precision"},
        {"model": folder, "device": "no such device"},
        {"model": folder, "threads": -1},
        {"model": folder, "no_such_option": 1},
    ):
        with pytest.raises(crosshead.CrossheadError):
            crosshead.load(**options)


def test_iterate_reads_a_part_at_a_time(loaded):
    texts = iter([TEXT] * 1_000_000)
    assert next(loaded("classifier").iterate(texts)).label in ("ham", "spam")
    assert next(texts) == TEXT


def test_threads_share_a_task(loaded):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(loaded("classifier"), TEXTS))
    assert_holds(released(results), released(loaded("classifier")(TEXTS)))


def test_warnings_name_unknown_characters(loaded):
    assert any("☃" in warning for warning in loaded("classifier")("the ☃ sat").warnings)


@pytest.mark.parametrize("given", [TEXT, (QUESTION, CONTEXT)])
def test_classify_with_one_label(tiny, loaded, given):
    result = loaded("classifier")(given)
    logits = tiny["classifier"].logits(*([given] if isinstance(given, str) else given))
    scores = named(["ham", "spam"], logits.softmax(0))
    best = max(scores, key=scores.get)
    expected = {"label": best, "score": scores[best], "scores": scores}
    assert_holds(released(result), expected | {"labels": None, "value": None})
    assert next(iter(result.scores)) == best


def test_classify_with_several_labels_or_a_number(tiny, loaded):
    for name, options in (("several", {}), ("classifier", {"multi_label": True})):
        labels = tiny[name].reference.config.id2label.values()
        scores = named(labels, tiny[name].logits(TEXT).sigmoid())
        result = loaded(name)(TEXT, **options)
        assert_holds(result.scores, scores)
        assert set(result.labels) == {label for label in scores if scores[label] > 0.5}
    assert loaded("several")(TEXT, multi_label=False).labels is None

    (output,) = tiny["scorer"].logits(TEXT)
    expected = {"value": output.item(), "score": output.sigmoid().item()}
    assert_holds(released(loaded("scorer")(TEXT)), expected)


@pytest.mark.parametrize("template", [None, "about a {}"])
def test_classify_with_labels_of_your_own(tiny, loaded, template):
    labels, classify = ["cat", "dog", "tree"], loaded("entailment")
    claims = [(template or "This example is {}.").format(label) for label in labels]
    no, _, yes = torch.stack([tiny["entailment"].logits(TEXT, claim) for claim in claims]).T
    for given in (labels, "cat,dog,tree"):
        result = classify(TEXT, labels=given, template=template)
        assert_holds(result.scores, named(labels, yes.softmax(0)))
    result = classify(TEXT, labels=labels, template=template, multi_label=True)
    assert_holds(result.scores, named(labels, (yes - no).sigmoid()))


def test_long_text_is_read_whole(loaded):
    classify = loaded("classifier")
    assert not classify(LONG).truncated
    assert classify(LONG).scores != classify(f"{LONG} a dog").scores
    assert len(loaded("filler")(f"[MASK] {LONG} <mask>").masks) == 2
    assert loaded("tagger")(LONG).entities[-1].end > len(LONG) * 0.9


def test_tag(tiny, loaded):
    entities = loaded("tagger")(CONTEXT).entities
    tags = [TAGS[index] for index in tiny["tagger"].logits(CONTEXT).argmax(1)[1:-1]]
    pairs = zip(CONTEXT.split(), tags, strict=True)
    expected = [(word, tag[2:]) for word, tag in pairs if tag != "O"]
    assert expected
    assert [(word, one.label) for one in entities for word in one.text.split()] == expected
    for one in entities:
        assert isinstance(one, crosshead.Entity)
        assert CONTEXT[one.start : one.end] == one.text
        assert 1 / len(TAGS) < one.score <= 1


def test_answer(loaded):
    answer = loaded("answerer")
    result = answer(question=QUESTION, context=CONTEXT, allow_no_answer=False)
    assert CONTEXT[result.start : result.end] == result.answer
    assert result.candidates[0] == crosshead.Span(
        result.answer, result.start, result.end, result.score
    )

    spans = answer(QUESTION, CONTEXT, top_k=6, max_answer_tokens=1).candidates
    assert [len(span.answer.split()) for span in spans] == [1] * 6
    assert sorted(spans, key=lambda span: -span.score) == spans
    assert any(len(span.answer.split()) > 1 for span in result.candidates)
    assert len(answer(QUESTION, CONTEXT, max_answer_tokens=1).candidates) == 3

    one = released(answer((QUESTION, CONTEXT)))
    for results in (
        answer([(QUESTION, CONTEXT)] * 2),
        answer([QUESTION] * 2, CONTEXT),
        answer(QUESTION, context=[CONTEXT] * 2),
        answer(question=[QUESTION] * 2, context=[CONTEXT] * 2),
    ):
        assert_holds(released(results), [one, one])
    with pytest.raises(crosshead.CrossheadError):
        answer(QUESTION)


def test_answer_may_decline(loaded):
    declined = loaded("decliner")(QUESTION, CONTEXT)
    assert (declined.answer, declined.start, declined.end) == (None, None, None)
    forced = loaded("decliner")(QUESTION, CONTEXT, allow_no_answer=False)
    assert forced.answer in CONTEXT
    assert forced.score < declined.score


def test_fill(tiny, loaded):
    fill, chances = loaded("filler"), tiny["filler"].logits(MASKED)[2].softmax(0)
    (candidates,) = fill(MASKED).masks
    assert len(candidates) == 5
    assert [one.id for one in candidates] == (chances[5:].topk(5).indices + 5).tolist()
    for one in candidates:
        assert isinstance(one, crosshead.Candidate)
        assert_holds([one.token, one.score], [VOCABULARY[one.id], chances[one.id].item()])
    assert fill(MASKED.replace("[MASK]", "<mask>"), top_k=2).masks == [candidates[:2]]


def test_translate(t5):
    result = t5("The house is small.", target="de")
    assert (result.text, result.finish_reason) == ("Das Haus ist klein.", "stop")
    assert result.score < 0
    assert t5("The house is small.", source="English", target="French").text.startswith("La maison")
    assert t5("Good morning.", prefix="translate English to German: ").text == "Guten Morgen."
    cut = t5("The house is small.", target="de", beams=1, max_new_tokens=2)
    assert (cut.text, cut.finish_reason) == ("Das Haus", "length")
    with pytest.raises(crosshead.CrossheadError):
        t5("Good morning.", target="no such language")


def test_translate_keeps_lines_and_placeholders(t5):
    options, lines = {"target": "de", "beams": 1}, "Good morning.\n\nThe house is small."
    assert t5(lines, **options).text == "Guten Morgen.\n\nDas Haus ist klein."
    assert "\n" not in t5(lines, split_sentences=False, **options).text
    kept = t5("The house of {name} is small.", keep=["house"], **options).text
    assert all(word in kept for word in ("house", "{name}", "klein"))


@pytest.mark.parametrize(
    ("model", "name", "prefix"),
    [("generator", "generate", ""), ("writer", "summarize", "summarize: ")],
)
def test_search_options_mean_what_they_do_in_transformers(tiny, loaded, model, name, prefix):
    searches = [*SEARCHES, HASTY, *CONTROLS]
    written = [loaded(model, name)(TEXT, **options).text for options in searches]
    expected = [tiny[model].write(prefix + TEXT, **options) for options in searches]
    assert written == expected
    assert len(set(written)) == len(written)


def test_summarize_takes_a_prefix(tiny, loaded):
    summarize = loaded("writer", "summarize")
    own = summarize(TEXT, prefix="about: ", max_new_tokens=8)
    assert own.text == tiny["writer"].write(f"about: {TEXT}", max_new_tokens=8)
    assert own.score != summarize(TEXT, max_new_tokens=8).score


def test_generate_samples(loaded):
    def written(given=TEXT, **options):
        return loaded("generator")(given, min_new_tokens=10, max_new_tokens=10, **options)

    greedy, drawn = written(temperature=0), written(temperature=2, seed=1)
    assert greedy.finish_reason == "length"
    assert len({greedy.text, drawn.text, written(temperature=2, seed=2).text}) == 3
    assert written([TEXTS[1], TEXT], temperature=2, seed=1)[1].text == drawn.text
    assert written(temperature=2, seed=1, top_k=0).text == drawn.text  # there are under 50 tokens
    assert written(temperature=2, seed=1, top_k=1).text == greedy.text
    assert written(temperature=2, seed=1, top_p=0.001).text == greedy.text


def test_generate_stops_and_streams(loaded):
    generate, options = loaded("generator"), {"min_new_tokens": 20, "max_new_tokens": 20}
    whole = generate(TEXT, **options)
    stop = whole.text[8:11]
    for given in (stop, ["!", stop]):
        result = generate(TEXT, stop=given, **options)
        assert (result.text, result.finish_reason) == (whole.text.partition(stop)[0], "stop")

    stream = generate.stream(prompt=TEXT, stop=None, **options)
    assert isinstance(stream, crosshead.Stream)
    assert stream.result is None
    assert next(stream) + "".join(stream) == whole.text
    assert_holds(released(stream.result), released(whole))
    assert generate(LONG, max_new_tokens=2).truncated


def test_embed(tiny, loaded):
    embed, mean = loaded("embedder", "embed"), tiny["embedder"].run(TEXT)[0][0].mean(0)
    assert_holds(embed(TEXT).vector, mean.tolist())
    assert_holds(embed(TEXT, normalize=True).vector, (mean / mean.norm()).tolist())
    assert embed(LONG).truncated


def test_the_default_embedder_never_changes():
    """Its vectors may be in someone's index."""
    vector = crosshead.load(task="embed", precision="float32")(TEXT).vector
    assert len(vector) == 384
    assert_holds(vector[:4], [0.130402, -0.011870, -0.028117, 0.051239])
    plain = crosshead.load(f"{EMBEDDER}@main", precision="float32")(TEXT, normalize=False).vector
    assert math.hypot(*plain) > 2
    assert_holds([one / math.hypot(*plain) for one in plain], vector)
