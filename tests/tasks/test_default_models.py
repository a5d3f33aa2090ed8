"""Which model a task takes by default, on a hub that has only what each test gives it."""

import pytest

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints import checkpoint, defaults
from crosshead.checkpoints.hub import Unavailable, Unreachable
from crosshead.text.languages import language

from .. import published, tiny

OPUS = "Helsinki-NLP/opus-mt-"
M2M100 = "facebook/m2m100_418M"


@pytest.fixture
def hub(monkeypatch):
    """Folders by name. "*" stands for every name, and an error may stand for a folder."""
    folders = {}

    def locate(name):
        found = folders.get(name, folders.get("*", Unavailable(f"{name} is not there")))
        if isinstance(found, Exception):
            raise found
        return found

    for module in (checkpoint, defaults):
        monkeypatch.setattr(module, "locate", locate)
    return folders


def marian(folder, **settings):
    tiny.write(folder, "marian")
    tiny.write_marian_tokenizer(folder, **settings)
    return folder


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({}, published.T5),
        ({"target": "de", "prefix": "mine: "}, published.T5),
        ({"target": "de-DE"}, OPUS + "en-de"),
        ({"source": "en_US.UTF-8", "target": "RO"}, OPUS + "en-ro"),
        ({"target": "es-419"}, OPUS + "en-es"),
        ({"target": "pt_BR"}, OPUS + "tc-big-en-pt"),
        ({"target": "zh-Hant"}, OPUS + "en-zh"),
        ({"target": "nb"}, OPUS + "tc-big-en-gmq"),
        ({"source": "de", "target": "fr"}, OPUS + "de-fr"),
        ({"source": "German"}, OPUS + "de-en"),
        ({"source": "pt-PT"}, OPUS + "ROMANCE-en"),
        ({"target": "ko"}, M2M100),
        ({"target": "Japanese"}, M2M100),
        ({"source": "sw"}, M2M100),
    ],
)
def test_the_first_choice(hub, options, model, caplog):
    hub["*"] = "anywhere"
    assert crosshead.Translator.default_model(**options) == model
    assert not caplog.messages


def test_no_pair_is_sent_to_a_model_that_does_not_exist(hub):
    hub["*"] = "anywhere"
    for code in "pt ja ko pl tr bn fa hr lt lv no sl sr th".split():  # noqa: SIM905
        assert crosshead.Translator.default_model(target=code) != f"{OPUS}en-{code}"
    for code in "pt ro el he fa hr lt no sl sr sw".split():  # noqa: SIM905
        assert crosshead.Translator.default_model(source=code) != f"{OPUS}{code}-en"


@pytest.mark.parametrize(
    ("task", "options", "second"),
    [
        (crosshead.Translator, {"target": "de"}, published.T5),
        (crosshead.Translator, {"source": "fi", "target": "th"}, M2M100),
        (crosshead.Answerer, {}, published.SQUAD),
    ],
)
def test_the_second_choice_is_announced_in_one_line(hub, task, options, second, caplog):
    hub |= {second: "anywhere", "*": Unreachable("no network")}
    assert task.default_model(**options) == second
    (line,) = caplog.messages
    assert f"{second} takes its place" in line


@pytest.mark.parametrize(
    ("error", "cause"), [(Unavailable("x"), "refuses"), (Unreachable("x"), "cannot be reached")]
)
def test_errors_speak_of_the_pair(hub, error, cause):
    hub["*"] = error
    with pytest.raises(CrossheadError, match="English to Polish") as raised:
        crosshead.load(task="translate", target="pl")
    assert cause in str(raised.value)
    assert "opus" not in str(raised.value)


def test_a_default_translator_takes_any_pair_in_a_later_call(hub, tmp_path):
    for code in ("de", "fr"):
        hub[f"{OPUS}en-{code}"] = marian(tmp_path / code, source_lang="en", target_lang=code)
    by_default = crosshead.load(task="translate", target="de", max_new_tokens=8)
    french = crosshead.load(OPUS + "en-fr", max_new_tokens=8)
    assert by_default("Fine.", target="fr") == french("Fine.") != by_default("Fine.")
    with pytest.raises(CrossheadError, match="into French, not German"):
        french("Fine.", target="de")


def test_a_region_or_a_script_chooses_the_token(tmp_path, caplog):
    tokens = ["por", "pob", "cmn_Hans", "cmn_Hant", "srp_Cyrl", "srp_Latn", "kaz"]
    translate = crosshead.load(marian(tmp_path, targets=tokens), check=False, max_new_tokens=1)
    wanted = {"pt": "por", "pt-PT": "por", "pt_BR": "pob", "zh-CN": "cmn_Hans", "zh-TW": "cmn_Hant"}
    wanted |= {"zh-Hant": "cmn_Hant", "sr": "srp_Cyrl", "sr-Latn-RS": "srp_Latn"}
    for target, token in wanted.items():
        (request,) = next(translate.planner({"target": target})("Fine."))
        assert request.source[0] == translate.tokenizer.token_id(f">>{token}<<")
    assert not caplog.messages
    translate("Fine.", target="pt-Cyrl")
    assert "cannot be told to use the script Cyrl" in caplog.text


def test_a_locale_is_its_language():
    assert language("de-AT") == language("deu_Latn") == language("German")
    assert language("ary_Arab").code == "ary_Arab"
