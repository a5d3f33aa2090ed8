from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers

import crosshead
from crosshead import CrossheadError
from crosshead.nn import LanguageModel

from .. import published, tiny

SENTENCES = published.SENTENCES


@pytest.fixture(scope="module")
def exact():
    return crosshead.load("google-t5/t5-small", task="translate", precision="float32", threads=2)


def sources_read(translate):
    """Collects the ids that reach the encoder."""
    seen, translate.defaults["check"] = [], False  # the check may read texts of its own
    encoder = translate.model.body.encoder
    encoder.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0].tolist()))
    return seen


def steps_taken(translate, *arguments, **options):
    steps = []
    with translate.model.output.register_forward_hook(lambda *_: steps.append(None)):
        translate(*arguments, check=False, **options)
    return len(steps)


def test_the_interface(exact):
    (result,) = exact(["Good morning."], target="de", beams=4, max_new_tokens=128)
    assert (result.text, result.finish_reason) == ("Guten Morgen.", "stop")
    assert (result.truncated, result.warnings) == (False, [])
    assert isinstance(exact.model, LanguageModel)
    assert exact("The house is small.", target="French").text == "La maison est petite."
    assert exact([], target="de") == []


@pytest.mark.parametrize("beams", [1, pytest.param(4, marks=pytest.mark.large)])
def test_float32_generates_what_transformers_generates(exact, beams):
    tokenizer = transformers.AutoTokenizer.from_pretrained(published.T5)
    prompts = [f"translate English to German: {sentence}" for sentence in SENTENCES]
    written = transformers.T5ForConditionalGeneration.from_pretrained(published.T5).generate(
        **tokenizer(prompts, padding=True, return_tensors="pt"),
        num_beams=beams,
        max_new_tokens=64,
        early_stopping=beams > 1,
    )
    results = exact(SENTENCES, target="de", beams=beams, max_new_tokens=64)
    assert [one.text for one in results] == tokenizer.batch_decode(
        written, skip_special_tokens=True
    )


def test_a_long_output_is_whole_by_default_and_a_limit_is_reported(translate):
    text = ", and ".join(sentence.rstrip(".") for sentence in SENTENCES[2:6] + SENTENCES[9:12])
    whole, cut = (translate(text, target="de", beams=1, max_new_tokens=most) for most in (None, 10))
    assert len(translate.tokenizer.encode(whole.text).ids) > 60
    assert (whole.finish_reason, cut.finish_reason) == ("stop", "length")
    assert 0 < len(cut.text) < len(whole.text)
    assert whole.text.startswith(cut.text)
    assert "max_new_tokens" in cut.warnings[0]


def test_a_length_cap_comes_from_its_own_sentence(tmp_path):
    tiny.write(tmp_path, "t5")
    tiny.edit(tmp_path / "generation_config.json", suppress_tokens=[0, 1, 2, 3, 4])
    translate = crosshead.load(tmp_path, task="translate")
    alone, (beside, longer) = translate("Hi"), translate(["Hi", "A much longer sentence"])
    assert alone.finish_reason == "length"
    assert alone.text == beside.text
    assert len(alone.text) < len(longer.text)


def test_generation_settings_in_order_of_strength(tmp_path):
    tiny.write(tmp_path, "bart")
    (tmp_path / "generation_config.json").unlink()

    def steps(**options):
        return steps_taken(crosshead.load(tmp_path, task="translate"), "Text", **options)

    tiny.edit(tmp_path / "config.json", min_length=30, max_length=9)
    assert steps() == 8
    tiny.edit(tmp_path / "generation_config.json", max_new_tokens=6)
    assert steps() == 6
    tiny.edit(tmp_path / "config.json", task_specific_params={"translation": {"max_length": 5}})
    assert steps() == 4
    assert steps(max_new_tokens=11) == 11
    tiny.edit(tmp_path / "generation_config.json", num_beam_groups=2)
    with pytest.raises(CrossheadError, match="num_beam_groups"):
        steps()


def test_output_stops_at_the_end_of_the_position_table(tmp_path):
    tiny.write(tmp_path, "marian")
    translate = crosshead.load(tmp_path)
    assert steps_taken(translate, "Fine.", min_new_tokens=500, max_new_tokens=500) == 64


def test_marian_with_several_targets_gets_its_language_token(tmp_path):
    tiny.write(tmp_path, "marian")
    tiny.write_marian_tokenizer(tmp_path, targets=["fra", "pt_BR", "es"], source_lang="en")
    translate = crosshead.load(tmp_path)
    seen = sources_read(translate)
    for target, token in [("fr", "fra"), ("pt-br", "pt_BR"), ("Spanish", "es")]:
        translate("Fine.", target=target, max_new_tokens=2)
        plain = translate.tokenizer.encode("Fine.").ids
        assert seen.pop() == [translate.tokenizer.token_id(f">>{token}<<"), *plain]
    for target in (None, "de"):
        with pytest.raises(CrossheadError, match="es, fra, pt_BR"):
            translate("Fine.", target=target)


def test_marian_for_one_pair_refuses_another(tmp_path):
    tiny.write(tmp_path, "marian")
    tiny.write_marian_tokenizer(tmp_path, source_lang="deu", target_lang="en")
    translate = crosshead.load(tmp_path)
    assert translate("Gut.", source="de", target="EN") == translate("Gut.")
    with pytest.raises(CrossheadError, match="into English, not French"):
        translate("Gut.", target="fr")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which with target="),
        ({"target": "es"}, "en to de, en to fr, en to ro"),
        ({"target": "de", "source": "fr"}, "en to de"),
        ({"target": "../de"}, "not a language"),
        ({"target": "de", "beams": 0}, "beams is a whole number"),
        ({"target": "de", "beams": 10**6}, "from 1 to 64"),
        ({"target": "de", "max_new_tokens": "many"}, "max_new_tokens"),
        ({"target": "de", "num_beams": 2}, "no option num_beams"),
    ],
)
def test_wrong_options(translate, options, message):
    with pytest.raises(CrossheadError, match=message):
        translate("Fine.", **options)


def test_16_threads_with_differing_options_get_the_serial_results(translate):
    def one(index):
        return translate(SENTENCES[index], target=("de", "fr")[index % 2], beams=1 + index % 3)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(one, range(16))) == list(map(one, range(16)))


def test_every_sentence_is_translated_and_the_layout_is_kept(translate):
    parts = ["Dr. Lee paid 3.50 euros.", "She left.", "It rained!"]
    first, second, third = (one.text for one in translate(parts, target="de"))
    result = translate("  {} {}\r\n\r\n{}\n".format(*parts), target="de")
    assert result.text == f"  {first} {second}\r\n\r\n{third}\n"
    assert "3,50" in first


@pytest.mark.parametrize("text", ["-----", "☆☆☆", "", " \n", "12:30", "<br/>{name}"])
def test_text_without_words_passes_through(translate, text):
    result = translate(text, target="de")
    assert (result.text, result.warnings) == (text, [])


def test_characters_that_the_vocabulary_lacks_are_named(translate):
    warning = translate("I like 日本 and 😀.", target="de").warnings[0]
    assert warning.endswith("日, 本, 😀")


def test_placeholders_and_tags_come_back_exactly(translate):
    result = translate("Hello {name}, see <b>Help</b> or %s", target="de")
    assert (result.text, result.warnings) == ("Hallo {name}, siehe <b>Hilfe</b> oder %s", [])
    kept = translate("Open the Red House at https://a.b/c_d.", target="de", keep="Red House")
    assert "Red House" in kept.text
    assert "https://a.b/c_d" in kept.text


def test_a_model_that_drops_placeholders_still_keeps_them_and_says_so(tmp_path):
    tiny.write(tmp_path, "t5")
    result = crosshead.load(tmp_path, task="translate")("Hi {name}, go `ls`", max_new_tokens=3)
    assert result.text.count("{name}") == result.text.count("`ls`") == 1
    assert "did not carry {name}, `ls`" in result.warnings[0]


def test_an_endless_sentence_is_read_whole_unless_splitting_is_off(tmp_path):
    tiny.write(tmp_path, "bart")
    translate = crosshead.load(tmp_path, task="translate", max_new_tokens=1)
    seen, text = sources_read(translate), "".join(f"word {n}, and " for n in range(40))
    assert not translate(text).truncated
    assert translate.tokenizer.decode([token for ids in seen for token in ids]).count("word") == 40
    cut = translate(text, split_sentences=False)
    assert cut.truncated
    assert "Only the first 63 tokens" in cut.warnings[0]


def test_a_fine_tuned_or_instructed_t5_is_not_held_to_its_listed_pairs(tmp_path):
    tiny.write(tmp_path, "flan")
    listed = {"translation_en_to_de": {"prefix": "to German: "}}
    tiny.edit(tmp_path / "config.json", task_specific_params=listed)
    translate = crosshead.load(tmp_path, max_new_tokens=1)
    seen = sources_read(translate)
    for options in ({}, {"target": "es"}, {"prefix": "mine: "}):
        translate("Hi", **options)
    expected = ["to German: Hi", "translate English to Spanish: Hi", "mine: Hi"]
    assert list(map(translate.tokenizer.decode, seen)) == expected
