"""The pages, in a real browser: on a wide screen with a mouse, and on a phone's by keyboard."""

import re

import pytest
from playwright.sync_api import expect

from ..cases import large, pairings
from .proxy import PREFIX, proxy
from .running import Server, wait_until

LONG = "What a dull, dreadful film. " * 300
MOUSE, KEYBOARD = "1280, mouse", "390, keyboard"
USERS = {MOUSE: (1280, False), KEYBOARD: (390, True)}


def usually_by(user):
    """The test is large for the other user."""
    users = [one if one == user else large(one) for one in USERS]
    return pytest.mark.parametrize("user", users, indirect=True)


class User:
    def __init__(self, context, width, by_keyboard):
        self.context, self.width, self.by_keyboard = context, width, by_keyboard

    def visit(self, url, route=None):
        self.page = self.context.new_page()
        self.page.set_viewport_size({"width": self.width, "height": 800})
        self.page.goto(url)
        return self.choose(route) if route else self.page

    def reach(self, selector):
        """Tab to a control, which fails if the keyboard cannot get there."""
        target = self.page.locator(selector)
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("node => node === document.activeElement"):
                return
            is_after = "node => node.compareDocumentPosition(document.activeElement) === 4"
            self.page.keyboard.press("Shift+Tab" if target.evaluate(is_after) else "Tab")
        pytest.fail(f"no Tab reaches {selector}")

    def press(self, selector):
        if not self.by_keyboard:
            return self.page.click(selector)
        self.reach(selector)
        self.page.keyboard.press("Enter")

    def type(self, selector, text):
        if not self.by_keyboard:
            return self.page.fill(selector, text)
        self.reach(selector)
        self.page.keyboard.press("Control+A")
        self.page.keyboard.press("Delete")
        self.page.keyboard.insert_text(text)

    def choose(self, route):
        expect(self.page.locator("#route")).to_contain_text(route)
        if not self.by_keyboard:
            self.page.select_option("#route", label=route)
            return self.page
        self.reach("#route")
        wanted = self.page.locator("#route option").all_inner_texts().index(route)
        steps = wanted - self.page.evaluate("document.activeElement.selectedIndex")
        for _ in range(abs(steps)):
            self.page.keyboard.press("ArrowDown" if steps > 0 else "ArrowUp")
        return self.page

    def set(self, **options):
        if not self.page.locator("#options").is_visible():
            self.press("#settings summary")
        for name, value in options.items():
            self.type(f"[name={name}]", str(value))

    def run(self):
        self.press("#run")
        return self.result()

    def result(self):
        expect(self.page.locator("#raw")).to_be_visible()
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return self.page.inner_text("#result")


@pytest.fixture(params=USERS)
def user(request, context):
    asked = []
    context.on("request", lambda request: asked.append(request.url))
    yield User(context, *USERS[request.param])
    assert asked
    assert all(url.startswith("http://127.0.0.1:") for url in asked)


@usually_by(KEYBOARD)
def test_every_task_that_a_model_was_trained_for_can_be_tried(user, server):
    page, shown = user.visit(server.url, "t5: translate"), {}
    routes = page.locator("#route option").all_inner_texts()
    assert [one for one in routes if one.startswith("t5")] == ["t5: translate", "t5: summarize"]
    for route in (one for one in routes if not one.startswith(("calls", "rewrites", "t5: sum"))):
        user.choose(route)
        if route.endswith(("generate", "chat", "extract")):
            user.set(max_new_tokens=9)
        shown[route] = user.run()
    assert shown["sentiment: classify"].startswith("POSITIVE")
    assert shown["t5: translate"] == "Das Haus ist klein."
    assert shown["all-MiniLM-L6-v2: embed"].startswith("384 numbers")
    assert "cooking" in shown["entails: zero-shot"]
    assert not re.search("undefined|object Object", "".join(shown.values()))


@usually_by(MOUSE)
def test_options_reach_the_model_and_a_wrong_one_is_named(user, server):
    page = user.visit(server.url, "chats: extract")
    user.set(schema='{"properties": {"mood": {"const": "<b>fine</b>"}}, "required": ["mood"]}')
    assert user.run().split() == ["mood", "<b>fine</b>"]
    user.set(max_new_tokens="many")
    user.press("#run")
    expect(page.locator("#notice")).to_contain_text("max_new_tokens cannot be “many”. From 1 to")
    expect(page.locator("[name=max_new_tokens]")).to_be_focused()


@usually_by(KEYBOARD)
def test_a_conversation_keeps_its_turns(user, server):
    page = user.visit(server.url, "chats: chat")
    user.set(max_new_tokens=9)
    for text in ("One.", "Two."):
        user.type("#text", text)
        user.run()
    assert re.search(r"One\..*assistant.*Two\.", page.text_content("#exchange"))
    page.reload()
    expect(page.locator("#turns .user")).to_have_text(["One.", "Two."])
    user.press("#forget")
    expect(page.locator("#turns")).to_be_empty()


def test_text_streams_and_stop_ends_the_work(user, server):
    page, before = user.visit(server.url, "gpt2: generate"), server.metric("tokens_total")
    user.set(min_new_tokens=1000, max_new_tokens=1000)
    with server.held(after_steps=20):
        user.press("#run")
        expect(page.locator("#result")).to_contain_text(re.compile(r"\w"))
        user.press("#stop")
        expect(page.locator("#status")).to_have_text("Stopped.")
        expect(page.locator("#result")).not_to_be_empty()
        expect(page.locator("#run")).to_be_focused()
        wait_until(lambda: server.metric("queue") == 0)
    server.post("gpt2", "Hi", max_new_tokens=1)
    middle = server.metric("tokens_total")
    server.post("gpt2", "Hi", max_new_tokens=20, min_new_tokens=20)
    assert server.metric("tokens_total") - middle <= 21  # so nothing ran beside it
    assert middle - before < 1000


@usually_by(MOUSE)
def test_the_newest_run_wins(user, server):
    page, left = (
        user.visit(server.url, "sentiment: classify"),
        server.metric("requests_total", status="499"),
    )
    for count, change in enumerate([lambda: None, lambda: user.choose("t5: translate")], start=1):
        with server.held():
            user.type("#text", LONG)
            user.press("#run")
            expect(page.locator("#status")).to_have_text("Working…")
            wait_until(lambda: server.metric("queue") == 1)
            change()
            user.type("#text", "It is good.")
            user.press("#run")
            wait_until(lambda: server.metric("requests_total", status="499") == left + count)  # noqa: B023
        assert user.result().startswith(("POSITIVE", "Das ist gut.")[count - 1])
    user.type("#text", "Another.")
    expect(page.locator("#status")).to_contain_text("before your change")


@usually_by(MOUSE)
def test_nothing_typed_gets_a_prompt_to_type(user, server):
    page = user.visit(server.url, "answers: answer")
    for box, message in (("#second", "Type the text that holds"), ("#text", "Type a question")):
        user.type(box, " ")
        user.press("#run")
        expect(page.locator("#notice")).to_contain_text(message)
        expect(page.locator(box)).to_be_focused()


@pytest.mark.parametrize(
    ("user", "route"), pairings(USERS, ["writes: generate", "chats: chat"]), indirect=["user"]
)
def test_the_view_is_of_that_very_result(user, server, route):
    page = user.visit(server.url, route)
    user.type("#text", "</script>")
    user.set(temperature=3, min_new_tokens=12, max_new_tokens=12)
    user.run()
    written = page.text_content("#result p:last-child")
    with user.context.expect_page() as opened:
        user.press("#view")
    texts = opened.value.frame_locator("iframe").locator("#texts")
    expect(texts).to_contain_text("</script>")
    assert texts.locator("strong").text_content() == written


@usually_by(KEYBOARD)
def test_a_filled_word_is_marked_and_its_score_is_on_one_line(user, server):
    page = user.visit(server.url, "fills: fill")
    user.type("#text", "An extraordinarily long sentence about [MASK] and more.")
    user.run()
    expect(page.locator("#result mark")).to_have_count(5)
    lines = """node => {
        const range = new Range();
        range.selectNodeContents(node);
        return range.getClientRects().length;
    }"""
    assert [one.evaluate(lines) for one in page.locator(".score").all()] == [1] * 5


@usually_by(KEYBOARD)
def test_a_key_the_api_page_and_a_server_that_stops(user, tiny_classifier, context):
    options = "--api-key", "sesame", "--path-prefix", "own/"
    with Server([f"a={tiny_classifier}", f"b={tiny_classifier}"], *options) as server:
        page = user.visit(f"{server.url}/own")
        user.type("#text", "My own words.")
        for key, message in (("wrong", "That key is wrong"), ("ключ", "only Latin letters")):
            user.type("#key", key)
            user.press("#unlock button")
            expect(page.locator("#key-notice")).to_contain_text(message)
        user.type("#key", "sesame")
        user.press("#unlock button")
        user.choose("b: classify")
        page.reload()
        expect(page.locator("#route")).to_have_value("b: classify")
        expect(page.locator("#text")).to_have_value("My own words.")
        assert "spam" in user.run()

        user.visit(f"{server.url}/own/docs")
        user.press(".btn.authorize")
        user.type(".modal-ux input", "sesame")
        user.press(".modal-ux .authorize")
        user.press(".modal-ux .btn-done")
        assert "spam" in execute(user, "/models/a/classify")

    user.page = page
    context.expected_errors = ["ERR_CONNECTION_REFUSED"]
    user.press("#run")
    expect(page.locator("#notice")).to_contain_text("It may have stopped")
    expect(page.locator("#notice")).to_contain_text("Start it again")


def execute(user, path):
    """Reads a route's meanings and reply at /docs, and returns what its example gives."""
    route = f'.opblock:has([data-path="{path}"])'
    user.press(f"{route} .opblock-summary-control")
    block = user.page.locator(route)
    expect(block.locator(".responses-table")).to_contain_text('"score"')
    user.press(f"{route} .opblock-section-request-body [data-name=model]")
    expect(block).to_contain_text("Return only this many labels.")
    expect(block).not_to_contain_text("candidate_labels")
    user.press(f"{route} .opblock-section-request-body [data-name=example]")
    user.press(f"{route} .try-out__btn")
    user.press(f"{route} .execute")
    expect(block.locator(".live-responses-table")).to_contain_text("score")
    return block.locator(".live-responses-table").inner_text()


@usually_by(MOUSE)
def test_behind_a_proxy_that_takes_its_prefix_off(user, server):
    with proxy(server) as url:
        page = user.visit(url, "sentiment: classify")
        assert user.run().startswith("POSITIVE")
        listed = page.request.get(f"{url}/models").json()
        assert listed[0]["tasks"] == {"classify": f"{PREFIX}/models/sentiment/classify"}
        user.press("#api")
        assert "POSITIVE" in execute(user, "/models/sentiment/classify")
