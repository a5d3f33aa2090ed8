"""The real client against the real server, with the library as the oracle."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy
import pytest
import schemathesis
from huggingface_hub.errors import HfHubHTTPError
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import crosshead
from crosshead.declarations.classify import CLASSIFY
from crosshead.server.limits import Limits
from crosshead.server.protocol import exchange_for

from .. import published
from ..cases import large

TEXTS = published.SENTENCES


@pytest.fixture(scope="module")
def library(folders, classify, translate):
    tasks = {
        alias: crosshead.load(folders[alias]) for alias in ("entails", "tags", "answers", "fills")
    }
    if classify.precision != "int8":
        pytest.skip("only int8 gives the very same numbers in any batch")
    others = {"gpt2": crosshead.load(published.GPT2), "embed": crosshead.load(published.MINILM)}
    return tasks | others | {"sentiment": classify, "t5": translate}


def comparisons(server, library, number):
    """For each task: a call of the client and a call of the library, with options that vary."""
    text, client, count = TEXTS[number], server.client, number % 3 + 1

    def scored(reply):
        return [(one.label, one.score) for one in reply]

    yield (
        lambda: scored(client("sentiment/classify").text_classification(text, top_k=count)),
        lambda: list(library["sentiment"](text).scores.items())[:count],
    )
    labels, several = ["sport", "news", "food"][: count + 1], number % 2 == 0
    yield (
        lambda: scored(
            client("entails/zero-shot").zero_shot_classification(
                text, labels, multi_label=several, hypothesis_template="On {}."
            )
        ),
        lambda: list(
            library["entails"](
                text, labels=labels, multi_label=several, template="On {}."
            ).scores.items()
        ),
    )
    yield (
        lambda: [
            (one.entity_group, one.word, one.start, one.end, one.score)
            for one in client("tags/tag").token_classification(text)
        ],
        lambda: [tuple(vars(one).values()) for one in library["tags"](text).entities],
    )
    yield (
        lambda: [
            dict(one)
            for one in client("answers/answer").question_answering(
                "Who?", text, top_k=count + 1, handle_impossible_answer=False
            )
        ],
        lambda: [
            vars(one)
            for one in library["answers"](
                "Who?", text, top_k=count + 1, allow_no_answer=False
            ).candidates
        ],
    )
    yield (
        lambda: [
            (one.token_str, one.score, one.token, one.sequence)
            for one in client("fills/fill").fill_mask(f"[MASK] {text}", top_k=count)
        ],
        lambda: [
            (one.token, one.score, one.id, f"{one.token} {text}")
            for one in library["fills"](f"[MASK] {text}", top_k=count).masks[0]
        ],
    )
    target = ["de", "fr"][number % 2]
    yield (
        lambda: (
            client("t5/translate")
            .translation(
                text, src_lang="en", tgt_lang=target, generate_parameters={"num_beams": count}
            )
            .translation_text
        ),
        lambda: library["t5"](text, target=target, beams=count).text,
    )
    options = {
        "temperature": count / 2,
        "top_p": 0.9,
        "seed": number,
        "max_new_tokens": 4 + number,
        "stop": [" the "],
    }
    yield (
        lambda: "".join(client("gpt2/generate").text_generation(text, stream=several, **options)),
        lambda: library["gpt2"](text, **options).text,
    )
    yield (
        lambda: (
            client("all-MiniLM-L6-v2/embed").feature_extraction(text, normalize=several).tolist()
        ),
        lambda: library["embed"](text, normalize=several).vector,
    )


@pytest.mark.parametrize("texts", [6, large(16)])  # six meet every combination of the options
def test_16_clients_at_once_get_the_librarys_results(server, library, texts):
    served, expected = zip(
        *(pair for number in range(texts) for pair in comparisons(server, library, number)),
        strict=True,
    )
    serial = [call() for call in expected]
    assert all(any(serial[task::8]) for task in range(8))  # no task gives only empty results
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda call: call(), served)) == serial
        # And so do 16 threads that share the library's task objects.
        assert list(pool.map(lambda call: call(), expected)) == serial


@pytest.fixture(scope="module")
def summarize():
    return crosshead.load(published.T5, "summarize")


def test_summaries(server, summarize):
    text = " ".join(TEXTS)
    served = server.client("t5/summarization").summarization(
        text, generate_parameters={"max_new_tokens": 35}
    )
    assert served.summary_text == summarize(text, max_new_tokens=35).text


def test_the_settings_that_the_hubs_client_takes_from_transformers(server, summarize):
    text = " ".join(TEXTS)

    def served(text=text, more=None, **beside):
        inner = {"max_length": 13, "min_length": 3, "do_sample": False, **(more or {})}
        client = server.client("t5/summarize")
        return client.summarization(text, generate_parameters=inner, **beside).summary_text

    expected = summarize(text, max_new_tokens=12, min_new_tokens=2).text
    assert served(truncation="only_first") == expected
    spaced = "The dog ran home . " * 9, {"max_length": 30}
    raw, clean = (served(*spaced, clean_up_tokenization_spaces=one) for one in (False, True))
    assert raw != clean == raw.replace(" .", ".")
    drawn = [served(more={"do_sample": True, "temperature": 2, "seed": x}) for x in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]
    first = "The dog ran home. " * 110
    assert served(first + text * 9, truncation="longest_first") == served(
        first, truncation="only_first"
    )


def test_prompts_dimensions_and_similarity(server, library):
    client, embed = server.client("all-MiniLM-L6-v2"), library["embed"]
    short = client.feature_extraction("Hi.", dimensions=8)
    assert short.tolist() == embed("Hi.", dimensions=8).vector
    prompted = server.client("fills/embed").feature_extraction
    assert prompted("Hi.", prompt_name="query").tolist() == prompted("Q: Hi.").tolist()
    source, *others = (numpy.array(one.vector) for one in embed(TEXTS[:3]))
    cosines = client.sentence_similarity(TEXTS[0], TEXTS[1:3])
    assert cosines == pytest.approx([source @ other for other in others], abs=1e-6)


def test_no_error_or_view_shows_a_path(server, folders):
    replies = [
        server.post("ranks", "a", candidate_labels=["b"]),
        server.post("fills/embed", "a", prompt_name="b"),
        server.post("chats/classify/view", "a", candidate_labels=["b"]),
        server.post("ranks/classify/view", "a"),
        server.http.get("/tei/ranks/info"),
        server.http.get("/openapi.json"),
    ]
    assert "ranks knows only" in replies[0].text
    assert not any(str(folders["ranks"].parent) in one.text for one in replies)


def test_a_task_that_the_model_was_not_trained_for_keeps_only_its_route(server):
    listed = {one["alias"]: list(one["tasks"]) for one in server.http.get("/models").json()}
    assert listed["t5"] == ["translate", "summarize"]
    assert server.post("t5/generate", "summarize: Hi.", max_new_tokens=2).status_code == 200


def test_keep_and_split_sentences(server, translate):
    text = "The Red House is small. Ask Müller-7 for the key. " + "a" * 40
    # Python's own engine would take hours over the last of these.
    keep = ["Red House", r"Müller-\d", "(a+)+b"]
    served = [
        server.post("t5/translate", text, tgt_lang="de", keep=keep, split_sentences=split).json()
        for split in (True, False)
    ]
    assert [one[0]["translation_text"] for one in served] == [
        translate(text, target="de", keep=keep[:2], split_sentences=split).text
        for split in (True, False)
    ]
    assert "Red House" in served[0][0]["translation_text"]


def test_the_first_model_answers_at_the_root_whatever_the_content_type(server):
    assert server.client("").text_classification("A warm, funny film.")[0].label == "POSITIVE"
    reply = server.http.post("/", content='{"inputs": ["Good.", "Bad."]}').json()
    assert [one[0]["label"] for one in reply] == ["POSITIVE", "NEGATIVE"]


def test_details_give_each_token_and_add_up_to_the_score(server, library):
    expected = library["gpt2"]("naïve 😃 日本語", temperature=0, max_new_tokens=9)
    generate = partial(
        server.client("gpt2/generate").text_generation,
        "naïve 😃 日本語",
        do_sample=False,
        max_new_tokens=9,
        details=True,
    )
    whole, streamed = generate(), list(generate(stream=True))
    assert whole.generated_text == streamed[-1].generated_text == expected.text
    assert [dict(one) for one in whole.details.tokens] == [dict(one.token) for one in streamed]
    assert "".join(one.token.text for one in streamed) == expected.text
    assert sum(one.token.logprob for one in streamed) / 9 == pytest.approx(expected.score)
    assert (whole.details.finish_reason, whole.details.generated_tokens) == ("length", 9)


def test_truncation_is_reported_in_the_headers(server):
    reply = server.post("all-MiniLM-L6-v2/embed", "word " * 300)
    assert reply.headers["Crosshead-Truncated"] == "true"
    refused = server.http.post(
        "/models/all-MiniLM-L6-v2", json={"inputs": "word " * 300, "truncate": False}
    )
    assert refused.status_code == 413
    reply = server.post("t5/translate", "Hello 日本\r\nX-Evil: 1", tgt_lang="de")
    assert "日" in json.loads(reply.headers["Crosshead-Warnings"])[0]


def test_the_client_hears_which_parameter_is_unsupported(server):
    with pytest.raises(HfHubHTTPError, match=r"parameters\.typical_p: this is not supported"):
        server.client("gpt2/generate").text_generation("Hi", typical_p=0.5)


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("sentiment", "{", 422, "Invalid JSON"),
        ("sentiment", "[" * 100_000, 422, "recursion limit"),
        ("sentiment", '{"inputs": "\\ud800"}', 422, "Invalid JSON"),
        ("sentiment", " " * (2**20 + 1), 413, "1,048,576 bytes"),
        ("sentiment", {}, 422, "inputs: Field required"),
        ("sentiment", {"inputs": []}, 422, "inputs: the list is empty"),
        ("sentiment", {"inputs": ["a", 1]}, 422, "inputs[1]: "),
        ("sentiment", {"inputs": ["a"] * 257}, 413, "inputs: the limit is 256"),
        ("sentiment", {"inputs": "a", "parameters": {"top_k": "2"}}, 422, "parameters.top_k: "),
        ("sentiment", {"inputs": "a", "model": "/etc"}, 422, "model: this is not supported"),
        (
            "sentiment",
            {"inputs": "a", "parameters": {"candidate_labels": ["b"]}},
            422,
            "candidate_labels need an entailment",
        ),
        (
            "entails",
            {"inputs": "a" * 10**5, "parameters": {"candidate_labels": list(map(str, range(99)))}},
            413,
            "number of labels",
        ),
        ("answers", {"inputs": {"question": "a"}}, 422, "inputs.context: Field required"),
        ("fills", {"inputs": "no mask"}, 422, "[MASK]"),
        ("fills", {"inputs": "[MASK]" * 1000}, 413, "masks"),
        ("t5/translate", {"inputs": "a"}, 422, "tgt_lang"),
        (
            "t5/summarize",
            {"inputs": "a", "parameters": {"generate_parameters": {"num_beams": 9}}},
            422,
            "generate_parameters.num_beams: Input should be less than or equal to 8",
        ),
        (
            "gpt2",
            {"inputs": "a", "parameters": {"max_new_tokens": 1025}},
            422,
            "max_new_tokens: Input should be less than or equal to 1024",
        ),
        ("gpt2", '{"inputs": "a", "parameters": {"temperature": NaN}}', 422, "temperature"),
        (
            "gpt2",
            {"inputs": "a", "stream": True, "parameters": {"num_beams": 2, "top_k": 3}},
            422,
            "does not sample. Leave out num_beams",
        ),
        ("gpt2", {"inputs": "a", "parameters": {"num_beams": 2, "details": True}}, 422, "details"),
        ("t5/translate", {"inputs": "a", "parameters": {"keep": "("}}, 422, "keep: RE2"),
        ("t5/translate", {"inputs": "a", "parameters": {"keep": "\\pL{999}"}}, 422, "too large"),
        (
            "t5/translate",
            {"inputs": "a" * 10**6, "parameters": {"tgt_lang": "de", "keep": "a*b|a"}},
            422,
            "keep: it takes too long",
        ),
        (
            "entails",
            {"inputs": "a", "parameters": {"candidate_labels": ","}},
            422,
            "candidate_labels is",
        ),
        ("gpt2/classify", {"inputs": "a"}, 404, "GET /models"),
        ("google-t5/t5-small", {"inputs": "a"}, 404, "GET /models"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_names_its_fault(server, path, body, status, named):
    reply = server.http.post(
        f"/models/{path}", content=body if isinstance(body, str) else json.dumps(body)
    )
    assert (reply.status_code, list(reply.json())) == (status, ["error"])
    assert named in reply.json()["error"]


@pytest.mark.parametrize(
    "body", [{"inputs": [1] * 1000}, {"inputs": "a", **dict.fromkeys(map(str, range(1000)), 1)}]
)
def test_many_faults_cost_no_more_than_one(body):
    model, _ = exchange_for(CLASSIFY).schema(CLASSIFY, Limits())
    with pytest.raises(ValidationError) as refused:
        model.model_validate_json(json.dumps(body))
    assert refused.value.error_count() < 9


def test_the_view_of_a_translation_is_of_its_first_sentences(server):
    body = {
        "inputs": "THE HOUSE IS SMALL.\n" + "Good morning.\n" * 30,
        "parameters": {"tgt_lang": "de"},
    }
    page = server.http.post("/models/t5/translate/view", json=body | {"output": "DAS HAUS"}).text
    assert (page.count('"firstStep"'), "first 6 sentences" in page) == (6, True)
    assert '"source": "The house is small."' in page  # as the model was given it
    other = body | {"inputs": "Good morning.", "output": "Hallo."}
    assert '"written": "Hallo."' in server.http.post("/models/t5/translate/view", json=other).text


def test_a_stream_says_what_was_cut_and_a_view_is_kept_short(server):
    body = {"inputs": "word " * 99, "stream": True, "parameters": {"max_new_tokens": 2}}
    last = server.http.post("/models/writes", json=body).text.strip().rpartition("data:")[2]
    assert json.loads(last)["truncated"]
    page = server.post("t5/generate/view", "Hi", min_new_tokens=99).text
    assert "limit of 64 tokens" in page


@pytest.fixture(scope="module")
def described(server):
    return schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())


@pytest.mark.parametrize(
    "path",
    [
        f"models/{alias}/{task}{view}"
        for alias, task in [
            ("entails", "classify"),
            ("tags", "tag"),
            ("answers", "answer"),
            ("fills", "fill"),
            ("fills", "embed"),
            ("rewrites", "translate"),
            ("rewrites", "summarize"),
            ("writes", "generate"),
        ]
        for view in ("", "/view")
    ]
    + ["v1/chat/completions", "v1/embeddings", "rerank", "tokenize"],
)
def test_schemathesis_finds_no_server_error(server, described, path):
    operation = described[f"/{path}"]["POST"]
    statuses = set()

    @settings(max_examples=15)
    @given(
        st.one_of(
            [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        )
    )
    def send(case):
        reply = case.call(base_url=server.url, timeout=120)
        statuses.add(reply.status_code)
        case.validate_response(reply, checks=[schemathesis.checks.not_a_server_error])

    send()
    assert statuses & {400, 422}
    assert server.http.get("/health").status_code == 200
    assert "failed" not in server.log
