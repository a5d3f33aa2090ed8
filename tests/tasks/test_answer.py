import unicodedata
from itertools import combinations

import numpy
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import CrossheadError
from crosshead.tasks.answer import best_spans
from crosshead.text.answer_spans import whole_span
from crosshead.text.words import Word

from .. import published

QUESTION, FACT = "Where did Ada Lovelace live?", "Ada Lovelace lived in London."
FILLER = " ".join(published.SENTENCES) + " "


@pytest.fixture(scope="module")
def answer():
    return crosshead.load(published.SQUAD)


@pytest.fixture(scope="module")
def default():
    return crosshead.load(task="answer")


def test_the_ways_to_ask(answer):
    result = answer(question=QUESTION, context=f"😀 {FACT}")
    assert (result.answer, result.start, result.end) == ("London", 24, 30)
    assert answer(QUESTION, FACT).answer == answer((QUESTION, FACT)).answer == "London"
    several = answer(question=[QUESTION, "Who lived in London?"], context=FACT)
    assert [one.answer for one in several] == ["London", "Ada Lovelace"]
    with pytest.raises(CrossheadError, match="needs a context"):
        answer(QUESTION)


def test_the_score_is_that_of_transformers_logits():
    inputs = transformers.AutoTokenizer.from_pretrained(published.SQUAD)(
        QUESTION, FACT, return_tensors="pt"
    )
    logits = transformers.AutoModelForQuestionAnswering.from_pretrained(published.SQUAD)(**inputs)
    allowed = [0, *(at for at, side in enumerate(inputs.sequence_ids()) if side == 1)]
    start, end = (
        one[0, allowed].softmax(0).max().item() for one in (logits.start_logits, logits.end_logits)
    )
    result = crosshead.load(published.SQUAD, precision="float32")(QUESTION, FACT)
    assert result.score == pytest.approx(start * end, abs=1e-4)


@pytest.mark.parametrize(("before", "after"), [(19, 0), (2, 2), (1, 3)])
def test_an_answer_at_the_end_or_in_an_overlap_and_the_best_three(answer, before, after):
    context = FILLER * before + FACT + " " + FILLER * after
    result = answer(QUESTION, context)
    assert (result.answer, result.start, result.truncated) == (
        "London",
        context.index("London"),
        False,
    )
    assert len({span.answer for span in result.candidates}) == 3
    assert all(context[span.start : span.end] == span.answer for span in result.candidates)
    assert all(a.end <= b.start or b.end <= a.start for a, b in combinations(result.candidates, 2))


def test_no_answer_where_the_model_points_at_the_first_token(answer):
    def decline(module, inputs, logits):
        logits[0] += 50

    with answer.model.output.register_forward_hook(decline):
        declined, forced = (answer(QUESTION, FACT, allow_no_answer=one) for one in (True, False))
    assert (declined.answer, declined.start, declined.candidates[0].answer) == (
        None,
        None,
        "London",
    )
    assert forced.answer == "London"
    assert answer(QUESTION, "").answer is None


def test_a_question_that_is_cut_says_so(answer):
    assert answer(FILLER * 2, FILLER * 2).truncated


@given(st.integers(1, 12), st.integers(1, 5), st.integers(0, 999))
def test_spans_are_the_best_that_are_still_free(count, longest, seed):
    starts, ends = numpy.random.default_rng(seed).random((2, count))
    words = [Word(at, at + 1, at) for at in range(count)]
    free = [(a, b) for a in range(count) for b in range(a, min(a + longest, count))]
    for span in best_spans("abcdefghijkl", words, starts, ends, longest):
        first, last = max(free, key=lambda pair: starts[pair[0]] * ends[pair[1]])
        assert (span.start, span.end) == (first, last + 1)
        free = [(a, b) for a, b in free if b < first or a > last]
    assert free == []


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("It was -<12.5 degrees>.", "-12.5 degrees"),
        ("It was −12.<5 degrees>.", "−12.5 degrees"),
        ("It is (-<3>) now", "-3"),
        ("We owe -$<1>,200.50.", "-$1,200.50"),
        ("It costs US$<5>.", "US$5"),
        ("It costs <12>,50 € each", "12,50 €"),
        ("Some <1> 200 000 came", "1 200 000"),
        ("Up <4>%, they say", "4%"),
        ("Up <4%,> they say", "4%"),
        ("It ends at <10>:30.", "10:30"),
        ("We expect 10-<20> guests", "20"),
        ("We expect 10 -<20> guests", "20"),
        ("From 5%-<7%>", "7%"),
        ("COVID-<19>", "19"),
        ("Buy:\n- <12 eggs>", "12 eggs"),
        ("Buy:\n<- 12 eggs>", "12 eggs"),
        ("Buy:\n-<12 eggs>\n-2 lemons", "12 eggs"),
        ("Lows:\n-<12>\n-2", "-12"),
        ("In <2020>, 300 came", "2020"),
        ("The <Health Organization (WHO>) did", "Health Organization (WHO)"),
        ("The body (<WHO).> Then", "WHO"),
        ('She sang "<Help" twice>', '"Help" twice'),
        ("She sang <“Help>” twice", "Help"),
        ("It is <the boys' dog's 5\" bowl>", "the boys' dog's 5\" bowl"),
        ("In <the '90s> it rained", "the '90s"),
    ],
)
def test_a_span_cuts_nothing_in_half(marked, expected):
    text = marked.replace("<", "").replace(">", "")
    start, end = whole_span(text, marked.index("<"), marked.index(">") - 1)
    assert text[start:end] == expected


@given(st.lists(st.text("a1 -.,()\"'$%“”\n", max_size=6), min_size=4, max_size=4))
def test_a_span_keeps_its_words(parts):
    before, span = parts[0], f"{parts[1]}word{parts[2]}"
    text = before + span + parts[3]
    start, end = whole_span(text, len(before), len(before + span))
    assert 0 <= start < end <= len(text)
    assert any(map(str.isalnum, text[start:end]))


def test_the_sign_of_a_number_is_kept(answer, default):
    context = "Last night the temperature fell to -12.5 degrees in Oslo."
    assert {one("How cold was it?", context).answer for one in (answer, default)} == {
        "-12.5 degrees"
    }


@pytest.mark.parametrize("fillers", [0, 2])
def test_the_default_model_says_when_the_text_does_not(default, fillers):
    breakfast = "Breakfast is served from 7:00 to 10:30 in the garden room. It costs €12.50. "
    context = FILLER * fillers + breakfast + FILLER * fillers
    wifi, where = default(["What is the wifi password?", "Where is breakfast served?"], context)
    assert wifi.answer is None
    assert where.answer.endswith("garden room")


def test_decomposed_text_gives_the_same_answer(answer):
    pair = "Where did Zoë go?", "René stayed, and Zoë went to Besançon."
    question, context = (unicodedata.normalize("NFD", one) for one in pair)
    result = answer(question, context)
    assert result.score == pytest.approx(answer(pair).score, abs=1e-4)
    assert result.answer == context[result.start : result.end] == "Besanc\u0327on"


def test_a_bare_question_is_answered_where_one_span_stands_out(default):
    tickets = ["I was charged 45 dollars twice.", "The ticket costs $40.", "The app crashes."]
    assert [one.answer for one in default("How much?", tickets)] == ["45 dollars", "$40", None]
    assert default("Order number?", "Breakfast is at 7. It costs 12 euros.").answer is None
