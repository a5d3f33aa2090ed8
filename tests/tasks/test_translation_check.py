"""What the check mends and flags, on t5-small's real faults."""

from dataclasses import replace

import pytest

import crosshead
from crosshead.tasks import grounding

from .. import published, tiny

COMPLAINTS = {
    "The room was dirty.": "schmutzig",
    "The staff were rude.": "unhöflich",
    "the bed was hard": "hart",
    "The hotel is far from the centre.": "weit",
    "The <b>shower</b> did not work.": "<b>Dusche</b>",
}


@pytest.fixture
def requests(translate, monkeypatch):
    """Collects what the model is asked."""
    asked, run = [], translate.run
    monkeypatch.setattr(translate, "run", lambda units: asked.extend(units) or run(units))
    return asked


def test_an_invented_translation_is_mended_unless_the_check_is_off(translate):
    results = translate(list(COMPLAINTS), target="de")
    for result, word in zip(results, COMPLAINTS.values(), strict=True):
        assert word in result.text
        assert (result.needs_review, result.warnings) == (False, [])
    raw = translate("The room was dirty.", target="de", check=False)
    assert "Frühstück" in raw.text
    assert raw.grounding < 0.1 < 0.2 < results[0].grounding
    assert not raw.needs_review
    assert translate("The room was dirty.", target="de") == results[0]


def test_one_that_stays_invented_is_flagged_by_its_own_words(translate, monkeypatch):
    monkeypatch.setattr("crosshead.tasks.translate.FRAMINGS", ())
    result = translate("Good morning. The room was dirty. It rained.", target="de")
    assert result.needs_review
    assert result.grounding < 0.1
    assert "'The room was dirty.' may be invented" in result.warnings[0]


def test_ordinary_sentences_are_translated_once_and_left_alone(translate, requests):
    texts = published.SENTENCES[2:8]
    checked = translate([*texts, " ".join(texts)], target="de", beams=1)
    assert len([one for one in requests if one.options.max_new_tokens > 16]) == len(texts)
    assert checked[:-1] == translate(texts, target="de", beams=1, check=False)
    assert all(0.25 < one.grounding < 0.7 and not one.needs_review for one in checked)


def test_a_sentence_is_remembered_from_one_group_of_inputs_to_the_next(translate, requests):
    results = translate(["Two dogs run across a field."] * 1100, target="de", check=False)
    assert len(requests) == 1
    assert results[0] == results[-1]


def test_a_model_is_measured_against_itself(translate, monkeypatch):
    """One that gives its words a tenth of the attention is not taken to invent all the time."""
    share = grounding.Source.grounding
    monkeypatch.setattr(grounding.Source, "grounding", lambda *given: share(*given) / 10)
    monkeypatch.setattr(translate, "_shares", {})
    plain, mended = translate(["Two dogs run across a field.", "The room was dirty."], target="de")
    assert not plain.needs_review
    assert "schmutzig" in mended.text


@pytest.mark.parametrize(
    ("written", "doubt"),
    [
        ("Wir haben 54 Euro für das Abendessen im Hafen bezahlt.", "lacks the number 45"),
        ("Wir haben 45 Euro für das für das für das für das bezahlt.", "repeats"),
        ("We paid 45 euros for dinner at the harbour.", "still in the source's language"),
        ("Wir zahlten 45 Euro.", "seems to leave out"),
    ],
)
def test_faults_of_the_text_are_flagged(translate, monkeypatch, written, doubt):
    run, tokens = translate.run, (*translate.tokenizer.target_ids(written), 1)

    def altered(units):
        return ((index, replace(output, tokens=tokens)) for index, output in run(units))

    monkeypatch.setattr(translate, "run", altered)
    result = translate("We paid 45 euros for dinner at the harbour.", target="de", beams=1)
    assert result.needs_review
    assert doubt in result.warnings[0]


def test_a_clause_that_the_model_drops_is_named():
    text = (
        "Under defensive coordinator Wade Phillips, the Broncos' defense ranked number one in "
        "total yards allowed, passing yards allowed and sacks, and like the previous three "
        "seasons, the team has continued to set numerous individual, league and franchise records."
    )  # from Wikipedia's Super Bowl 50, by way of SQuAD (CC BY-SA 4.0)
    # In float32, since what a model drops can turn on how a processor rounds.
    result = crosshead.load(published.T5, "translate", precision="float32")(text, target="de")
    assert "yards" not in result.text.lower()
    assert result.needs_review
    assert "yards" in result.warnings[0].partition("leave out")[2]


@pytest.mark.parametrize(
    ("text", "target", "parts"),
    [
        ("The sample holds 10⁹ bacteria.", "de", ["10⁹ Bakterien"]),
        ("Add 1½ cups of H₂O to 2.5 m² of soil.", "de", ["1½", "H₂O", "5 m²"]),
        ("Open the file.", "de", ["Öffnen Sie"]),
        ("Oil in Austria and Egypt.", "de", ["Öl in Österreich und Ägypten"]),
        ("Are you naive at Christmas?", "fr", ["Êtes-vous naïf à Noël"]),
        ("The school is closed.", "ro", ["Școala"]),
        (
            "See the [user guide](https://example.com/guide).",
            "de",
            [" [Benutzer", "](https://example.com/guide)"],
        ),
        ("Thanks for the help 🙏", "de", ["Hilfe 🙏"]),
        ("👩🏽‍💻 We work ❤️ today!", "de", ["👩🏽‍💻 Wir", "❤️"]),
        ("Zoë met Mr Özil in Łódź.", "de", ["Zoë", "Özil in Łódź"]),
    ],
)
def test_what_the_vocabulary_lacks_comes_through(translate, text, target, parts):
    result = translate(text, target=target)
    assert all(part in result.text for part in parts), result.text
    assert " ]" not in result.text
    assert not result.needs_review


def test_tags_do_not_change_the_grammar(translate):
    texts = ["You must <b>not</b> open the door.", "Do<1/> not<2/> delete this file."]
    assert [one.text for one in translate(texts, target="de")] == [
        "Sie dürfen die Tür <b>nicht</b> öffnen.",
        "Löschen Sie diese Datei<1/> nicht<2/>.",
    ]
    french = translate(texts[0], target="fr")
    assert french.needs_review
    assert "Vous ne devez pas ouvrir la porte." in french.warnings[0]


@pytest.mark.parametrize("pattern", ["DD/MM/YYYY", "YYYY-MM-DD HH:mm:ss", "MMM d, yyyy", "hh:mm"])
def test_a_dates_pattern_stays(translate, pattern):
    assert translate(f"Use my {pattern} here.", target="fr").text.count(pattern) == 1


def test_the_raw_output_lacks_the_letter_and_says_so(translate):
    result = translate("Changes are saved.", target="de", check=False)
    assert result.text.startswith("nderungen")
    assert "missing before 'nderungen" in result.warnings[0]


def test_capitals_are_translated_as_a_sentence_and_come_back_as_capitals(translate):
    loud, calm = translate(
        ["I CLOSED THE DOOR, {name}.", "I closed the door, {name}."], target="de"
    )
    assert loud.text == calm.text.upper().replace("{NAME}", "{name}")
    assert "KINDER" in translate("KEEP OUT OF REACH OF CHILDREN", target="de").text


def test_a_model_with_a_job_of_its_own_gets_the_text_as_it_is(tmp_path):
    tiny.write(tmp_path, "t5")
    task = crosshead.load(tmp_path, task="translate", prefix="tidy: ")
    (request,) = next(task.planner({})("MAIN STREET"))
    assert list(request.source) == task.tokenizer.encode("tidy: MAIN STREET").ids


def test_a_summary_is_checked_too(monkeypatch):
    summarize = crosshead.load(published.T5, task="summarize", beams=1, min_new_tokens=5)
    text = " ".join(published.SENTENCES[2:])
    result = summarize(text)
    assert 0.3 < result.grounding < 1
    assert not result.needs_review
    monkeypatch.setattr(summarize, "_written", lambda *_: "Prices rose by 45 percent.")
    assert "the number 45" in summarize(text).warnings[0]
    assert summarize(text, check=False).warnings == []
