"""The page at /, in a real browser that can reach nothing but the server."""

import pytest
from playwright.sync_api import expect

from .running import Server


@pytest.fixture
def visit(context):
    asked, servers = [], []
    context.on("request", lambda request: asked.append(request.url))

    def open_page(server):
        servers.append(server.url)
        page = context.new_page()
        page.goto(server.url)
        return page

    yield open_page
    assert asked
    assert all(url.startswith(tuple(servers)) for url in asked)


def test_every_model_can_be_tried(visit, server):
    page = visit(server)
    expect(page.locator("#route option")).to_have_count(16)
    shown = {}
    for route in page.locator("#route option").all_inner_texts():
        page.select_option("#route", label=route)
        if not page.input_value("#text"):
            page.fill("#text", "Prices rose by three percent last year.")
        page.click("#run")
        expect(page.locator("#raw")).to_be_visible(timeout=20_000)
        shown[route] = page.inner_text("#result")
    assert shown["sentiment: classify"].startswith("POSITIVE")
    assert shown["t5: translate"] == "Das Haus ist klein."
    assert shown["all-MiniLM-L6-v2: embed"].startswith("384 numbers")
    assert "cooking" in shown["entails: zero-shot"]
    assert not any("undefined" in text for text in shown.values())

    page.select_option("#route", label="t5: translate")
    page.fill("#second", "<b>xx</b>")
    page.click("#run")
    expect(page.locator("#notice")).to_contain_text("parameters: ")
    page.click("text=API >> visible=true")
    route = page.locator(".opblock", has=page.locator('[data-path="/models/t5/translate"]'))
    route.locator(".opblock-summary-control").click()
    route.get_by_role("tab", name="Schema").first.click()
    expect(route.get_by_text("The language to write, such as de.")).to_be_visible()
    route.get_by_role("tab", name="Example Value").first.click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text(
        "translation_text", timeout=20_000
    )


def test_every_example_in_the_api_description_works(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    bodies = {path: own["post"]["requestBody"] for path, own in paths.items() if "post" in own}
    assert len(bodies) >= 30
    for path, body in bodies.items():
        (example,) = body["content"]["application/json"]["examples"].values()
        reply = server.http.post(path, json=example["value"])
        assert reply.status_code == 200, (path, reply.text)


def test_every_parameter_has_a_meaning_in_the_api_description(server):
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    fields = {
        (name, field): about
        for name, schema in schemas.items()
        if name.endswith(("Body", "Parameters", "Search"))
        for field, about in schema["properties"].items()
    }
    assert ("GenerateParameters", "do_sample") in fields
    assert not [key for key, one in fields.items() if not one.keys() & {"description", "$ref"}]


def test_the_link_opens_the_attention_view_behind_a_key(visit, context, tiny_classifier):
    with Server([f"tiny={tiny_classifier}"], "--api-key", "sesame") as server:
        page = visit(server)
        page.fill("#key", "sesame")
        page.keyboard.press("Enter")
        page.fill("#text", "</script><b>")
        with context.expect_page() as opened:
            page.click("#view")
        view = opened.value.frame_locator("iframe")
        expect(view.locator("#texts")).to_contain_text("</script><b> → ", timeout=20_000)
        expect(view.locator("#overview button")).to_have_count(6)
