"""Every objective learns a toy job, and what it learned opens here and in transformers."""

import json

import pytest
import torch
import transformers

import crosshead
from crosshead.nn import EncoderDecoder, LanguageModel, SequenceClassifier, SpanExtractor
from crosshead.text.pipelines import PipelineTokenizer

from .. import published, tiny
from ..cases import large, pairings
from . import toys

pytestmark = pytest.mark.usefixtures("small")


def from_scratch(task, data, out, steps=150, **settings):
    settings = {"batch_tokens": 128, "learning_rate": 0.01, "dropout": 0, **settings}
    return crosshead.train(task, data, out, scratch="tiny", steps=steps, threads=1, **settings)


def assert_same_in_transformers(folder, text="the old cat is red", pair=None):
    """From the text on, so that the saved tokenizer counts too."""
    ours, tokenizer = crosshead.load_model(folder)
    (architecture,) = json.loads((folder / "config.json").read_text())["architectures"]
    theirs, report = getattr(transformers, architecture).from_pretrained(
        folder, output_loading_info=True
    )
    assert not report["missing_keys"]
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, pair, return_tensors="pt")
    ids, mask, segments = tokenizer(text if pair is None else (text, pair))
    assert ids.tolist() == inputs["input_ids"].tolist()
    if isinstance(ours, LanguageModel) and isinstance(ours.body, EncoderDecoder):
        actual, expected = ours(ids, ids), theirs(**inputs, decoder_input_ids=ids).logits
    elif isinstance(ours, SpanExtractor):
        actual, expected = ours(ids, mask, segments), tuple(theirs(**inputs).values())[:2]
    else:
        actual, expected = ours(ids, mask, segments), theirs(**inputs).logits
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("labels", [("spam", "ham"), ("1", "2", "5"), ("-1", "1")])
def test_predictions_use_the_users_own_labels(tmp_path, out, labels):
    result = from_scratch("classify", toys.classes(tmp_path / "a.csv", labels), out, 100)
    assert result.scores["accuracy"] == 100
    guesses = crosshead.load(out)(["the big cat", "a very pink", "near five and"][: len(labels)])
    assert tuple(guess.label for guess in guesses) == labels
    assert_same_in_transformers(out)


def test_several_labels(tmp_path, out):
    def make(draw):
        chosen = draw.sample(["cat", "red", "owl"], draw.randint(1, 2))
        return toys.sentence(draw, *chosen), ",".join(chosen)

    from_scratch(
        "classify", toys.table(tmp_path / "a.csv", ("text", "labels"), toys.rows(200, make)), out
    )
    assert set(crosshead.load(out)("the red old owl").labels) == {"red", "owl"}
    assert transformers.AutoConfig.from_pretrained(out).problem_type == "multi_label_classification"


def test_a_number_of_any_size(tmp_path, out):
    def make(draw):
        at = draw.randrange(3)
        return toys.sentence(draw, toys.ANIMALS[at]), 250_000.5 + 40_000 * at + draw.random()

    data = toys.table(tmp_path / "a.csv", ("text", "price"), toys.rows(200, make))
    assert from_scratch("classify", data, out).scores["pearson"] > 98
    assert crosshead.load(out)("the big owl").value == pytest.approx(330_000, abs=6000)


def test_pairs_in_which_the_side_matters(tmp_path, out):
    def make(draw):
        sides = [toys.sentence(draw, "cat"), toys.sentence(draw)]
        return (*sides, "first") if draw.random() < 0.5 else (*sides[::-1], "second")

    data = toys.table(tmp_path / "a.csv", ("premise", "hypothesis", "label"), toys.rows(300, make))
    from_scratch("classify", data, out, 300, learning_rate=0.003)
    guesses = crosshead.load(out)([("the big cat", "a very old"), ("a very old", "the big cat")])
    assert [guess.label for guess in guesses] == ["first", "second"]
    assert_same_in_transformers(out, "the cat", "a very old")


def test_tags_on_a_body_that_was_a_classifiers(tmp_path, data, out):
    from_scratch("classify", data, tmp_path / "classifier", 20)
    result = crosshead.train(
        "tag", toys.tags(tmp_path / "a.conll"), out, model=tmp_path / "classifier", epochs=8
    )
    assert result.scores["f1"] > 95
    found = crosshead.load(out)("the old fox near pink").entities
    assert [(one.text, one.label) for one in found] == [("fox", "PET"), ("pink", "HUE")]
    assert_same_in_transformers(out)


def test_answers_even_past_the_first_window(tmp_path, out):
    def make(draw):
        animal = draw.choice(toys.ANIMALS)
        words = draw.choices(toys.FILLERS, k=30)
        words[draw.randrange(30)] = animal
        return "who?", " ".join(words), animal

    data = toys.table(tmp_path / "a.csv", ("question", "context", "answer"), toys.rows(150, make))
    assert from_scratch("answer", data, out, 200, max_tokens=24).scores["f1"] > 90
    assert crosshead.load(out)("who?", "the old " * 20 + "owl and a big").answer == "owl"
    assert_same_in_transformers(out, "who?", "the old owl")


def test_filling(tmp_path, out):
    from_scratch("fill", toys.sayings(tmp_path / "a.txt"), out, 400)
    assert crosshead.load(out)("the owl is [MASK]").masks[0][0].token == "green"
    assert_same_in_transformers(out)


def test_generating_from_nothing(tmp_path, out):
    from_scratch("generate", toys.sayings(tmp_path / "a.txt"), out)
    assert crosshead.load(out)("the dog", temperature=0).text == " is blue"
    assert_same_in_transformers(out)


def test_gpt2_whose_padding_is_its_end_token_learns_to_stop(tmp_path, out):
    tiny.write(tmp_path / "base", "gpt2", spread=0.05, pad_token_id=2)
    before = crosshead.load(tmp_path / "base")("the dog", max_new_tokens=30)
    settings = {"model": tmp_path / "base", "steps": 250, "learning_rate": 0.01, "dropout": 0}
    crosshead.train("generate", toys.sayings(tmp_path / "a.txt"), out, threads=1, **settings)
    after = crosshead.load(out)("the dog", temperature=0, max_new_tokens=30)
    assert (before.finish_reason, after.finish_reason, after.text) == ("length", "stop", " is blue")


def test_completions_of_prompts(tmp_path, out):
    from_scratch("generate", toys.summaries(tmp_path / "a.csv"), out, 300)
    assert crosshead.load(out)("the very old hen and").text == " about the hen"
    assert crosshead.evaluate("generate", tmp_path / "a.csv", out)["exact_match"] > 90


@pytest.fixture
def read(monkeypatch):
    """Every text that is cut into tokens."""
    texts, real = [], PipelineTokenizer.split
    monkeypatch.setattr(
        PipelineTokenizer, "split", lambda *both: texts.append(both[1]) or real(*both)
    )
    return texts


@pytest.mark.parametrize(("given", "prefix"), [(None, "summarize: "), ("", ""), ("so: ", "so: ")])
def test_a_t5_summarises_with_the_prompt_that_it_was_trained_with(
    tmp_path, out, read, given, prefix
):
    tiny.write(tmp_path / "base", "t5")
    data = toys.table(
        tmp_path / "a.csv", ("text", "summary"), [("a very small house", "house")] * 9
    )
    crosshead.train("summarize", data, out, model=tmp_path / "base", steps=1, prefix=given)
    assert read[0] == f"{prefix}a very small house"
    crosshead.load(out)("good")
    assert {text for text in read if text.endswith("good")} == {"good", f"{prefix}good"}


@pytest.mark.parametrize(
    ("header", "settings", "prefix", "asked"),
    [
        (("source", "target"), {"target": "pt-BR"}, "translate English to Portuguese: ", {}),
        (("source", "target"), {"target": "en"}, "translate: ", {"source": "de", "target": "en"}),
        (("de", "en"), {}, "translate German to English: ", {"source": "de"}),
        (("source", "target"), {"target": "de"}, "to German: ", {"target": "de"}),
        (("source", "target"), {"prefix": "fix: "}, "fix: ", {}),
    ],
)
def test_a_t5_is_later_prompted_and_searched_as_it_was_trained(
    tmp_path, out, read, header, settings, prefix, asked
):
    tiny.write(tmp_path / "base", "t5")
    own = {"translation_en_to_de": {"prefix": "to German: ", "num_beams": 3, "max_length": 9}}
    tiny.edit(tmp_path / "base" / "config.json", task_specific_params=own)
    data = toys.table(
        tmp_path / "a.csv", header, [("ein sehr kleines Haus", "a very small house")] * 9
    )
    crosshead.train("translate", data, out, model=tmp_path / "base", steps=1, **settings)
    assert read[0] == f"{prefix}ein sehr kleines Haus"
    crosshead.load(out)("gut", check=False, **asked)
    assert read[-1] == f"{prefix}gut"
    (job,) = json.loads((out / "config.json").read_text())["task_specific_params"].values()
    assert job["num_beams"] == 3


def test_translating(tmp_path, out):
    result = from_scratch("translate", toys.translations(tmp_path / "a.csv"), out, 400, target="de")
    assert result.scores["chrf"] > 95
    translate = crosshead.load(out)
    assert translate("five two").text == translate("five two", target="de").text == "fünf zwei"
    with pytest.raises(crosshead.CrossheadError, match="translates en to de"):
        translate("five two", target="fr")
    assert_same_in_transformers(out)
    tokenizer = transformers.AutoTokenizer.from_pretrained(out)
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(out)
    written = theirs.generate(**tokenizer("five two", return_tensors="pt"), max_new_tokens=9)
    assert tokenizer.decode(written[0], skip_special_tokens=True).strip() == "fünf zwei"


def test_markup_that_a_translator_met_often_is_left_to_it(tmp_path, out):
    rows = [("cat &apos;s", "katzens"), ("dog &apos;s", "hundes"), ("cat", "katze")] * 20
    from_scratch("translate", toys.table(tmp_path / "a.csv", ("source", "target"), rows), out, 80)
    translate = crosshead.load(out)
    assert translate("dog &apos;s").text == "hundes"
    assert "&apos;" in translate("dog &apos;s", keep="&apos;").text
    assert "{name}" in translate("dog {name}").text


def test_summarising(tmp_path, out):
    assert from_scratch("summarize", toys.summaries(tmp_path / "a.csv"), out).scores["rouge2"] > 95
    assert crosshead.load(out)("the very old hen and").text == "about the hen"


def test_the_base_preset_is_the_papers_model(tmp_path, out, monkeypatch):
    presets = crosshead.training.initial_model.presets.PRESETS
    assert presets["base"][:4] == (512, 6, 8, 2048)
    monkeypatch.setitem(presets, "base", presets["base"]._replace(width=16, layers=1))
    crosshead.train(
        "translate", toys.translations(tmp_path / "a.csv"), out, scratch="base", steps=2
    )
    config = crosshead.load_body(out)[0].config
    assert (config.pre_norm, config.positions, config.activation) == (False, "sinusoidal", "relu")
    assert_same_in_transformers(out)


FILES = {"classify": toys.classes, "tag": toys.tags, "answer": toys.questions}
FILES |= {"translate": toys.translations, "summarize": toys.summaries, "generate": toys.summaries}
FILES |= {"fill": toys.sayings}
CARRIED = [
    *pairings(["classify", "tag", "answer"], ["gpt2", "t5", "bart"]),
    *(("translate", "t5"), large("translate", "bart")),
    *(large("translate", "marian"), ("translate", "marian-separate")),
    *(("fill", kind) for kind in ("distilbert", "roberta", "bart")),
    *(("summarize", "flan"), ("generate", "t5"), ("classify", "distilbert"), ("tag", "roberta")),
]


@pytest.mark.parametrize(("task", "kind"), CARRIED)
def test_any_head_goes_on_any_body_that_can_carry_it(tmp_path, out, task, kind):
    bare = kind in ("distilbert", "roberta")
    tiny.write(tmp_path / "base", kind, None if bare else LanguageModel, spread=0.1)
    suffix = {"tag": "conll", "fill": "txt"}.get(task, "csv")
    data = FILES[task](tmp_path / f"a.{suffix}", count=40)
    settings = {"steps": 12, "learning_rate": 0.003, "valid": data, "threads": 1}
    if task == "classify":  # it starts from a fitted head, which only small, exact steps improve
        settings |= {"learning_rate": 1e-6, "dropout": 0, "batch_tokens": 10_000}
    result = crosshead.train(task, data, out, model=tmp_path / "base", **settings)
    assert result.history[-1]["valid_loss"] < result.history[0]["valid_loss"]
    if task == "classify":
        assert result.history[0]["valid_loss"] < 0.35  # half of what guessing gives
    assert crosshead.load(out).name == task
    assert (
        crosshead.load_model(out)[0].body.config == crosshead.load_body(tmp_path / "base")[0].config
    )


@pytest.mark.parametrize(
    ("task", "kind"), [("translate", "bert"), ("generate", "bert"), ("fill", "gpt2")]
)
def test_a_body_that_cannot_is_refused_and_nothing_is_left(tmp_path, out, task, kind):
    tiny.write(tmp_path / "base", kind)
    data = toys.summaries(tmp_path / "a.csv")
    with pytest.raises(crosshead.CrossheadError, match=f"cannot learn to {task}. Choose"):
        crosshead.train(task, data, out, model=tmp_path / "base")
    assert not out.exists()


def test_marian_cuts_targets_as_transformers_does(tmp_path):
    tiny.write(tmp_path, "marian")
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path)(
        text_target=published.SENTENCES[0]
    )
    tokenizer = crosshead.load_body(tmp_path)[1]
    assert (
        tokenizer.frame(tokenizer.target_ids(published.SENTENCES[0])).ids == expected["input_ids"]
    )


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "gpt2"])
def test_a_frozen_body_is_untouched_and_its_classifier_opens_in_transformers(
    tmp_path, data, out, kind
):
    tiny.write(tmp_path / "base", kind, None)
    result = crosshead.train("classify", data, out, model=tmp_path / "base", precision="float32")
    assert (result.steps, result.settings["freeze"]) == (0, True)
    model, _ = crosshead.load_model(out)
    torch.testing.assert_close(
        model.body.state_dict(),
        crosshead.load_body(tmp_path / "base")[0].state_dict(),
        atol=0,
        rtol=0,
    )
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(out)
    tiny.assert_parity(model, theirs, kind)


def test_a_mean_pooled_classifier_names_no_class_that_would_give_other_logits(command, data, out):
    status, output, errors = command("train", "classify", data, "--out", out)
    assert status == 0
    assert "validation accuracy 100.00" in " ".join(output.split())
    assert "--minutes" in errors
    model, tokenizer = crosshead.load_model(out)
    assert isinstance(model, SequenceClassifier)
    assert model.pooling == "mean"
    assert json.loads((out / "config.json").read_text())["architectures"] == ["BertModel"]
    batch = tokenizer("the big horse")
    states = transformers.AutoModel.from_pretrained(out)(batch.ids).last_hidden_state
    torch.testing.assert_close(model(*batch), model.output(states.mean(dim=1)), atol=1e-4, rtol=0)
    assert command("classify", "--model", out, "the big horse")[1].startswith("animal\t")


def test_a_fine_tune_starts_from_the_fitted_head(data, out):
    result = crosshead.train("classify", data, out, steps=2)
    assert result.history[0]["valid_score"] == 100
    assert result.settings["freeze"] is False


def test_a_frozen_tagger(tmp_path, out):
    body = "sentence-transformers/all-MiniLM-L6-v2"
    result = crosshead.train("tag", toys.tags(tmp_path / "a.conll"), out, model=body, freeze=True)
    assert (result.steps, result.scores["f1"]) == (0, 100)


def test_a_classifier_of_the_same_labels_keeps_its_head(tmp_path, out):
    tiny.write(tmp_path / "base", "bert", SequenceClassifier, id2label={0: "colour", 1: "animal"})
    data = toys.classes(tmp_path / "a.csv")
    crosshead.train("classify", data, out, model=tmp_path / "base", steps=1, learning_rate=1e-9)
    before, after = (
        crosshead.load(one, precision="float32")("a cat") for one in (tmp_path / "base", out)
    )
    assert after.scores == pytest.approx(before.scores, abs=1e-5)
