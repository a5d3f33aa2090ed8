"""The OpenAPI description says what each route takes and gives, and nothing that it refuses."""

import jsonschema
import pytest


@pytest.fixture(scope="module")
def api(server):
    return server.http.get("/openapi.json").json()


def operations(api, method):
    return {path: own[method] for path, own in api["paths"].items() if method in own}


def followed(api, schema):
    return api["components"]["schemas"][schema["$ref"].rpartition("/")[2]]


def body_of(api, path):
    content = api["paths"][path]["post"]["requestBody"]["content"]["application/json"]
    (example,) = content["examples"].values()
    return followed(api, content["schema"]), example["value"]


def test_every_example_works_and_its_reply_has_the_shape_described(server, api):
    posts = operations(api, "post")
    assert len(posts) >= 50
    for path, about in [*posts.items(), *operations(api, "get").items()]:
        example = body_of(api, path)[1] if path in posts else None
        if example and "/models/" in path and {"chat", "generate"} & set(path.split("/")):
            example["parameters"] = {"max_new_tokens": 2}
        if "/view" in path and path.split("/")[2] in ("sentiment", "gpt2", "t5", "calls"):
            continue  # slow, and no different
        reply = server.http.request("POST" if example else "GET", path, json=example)
        assert reply.status_code == 200, (path, reply.text)
        content = about["responses"]["200"].get("content", {})
        if reply.headers["content-type"] == "application/json":
            schema = content["application/json"]["schema"]
            assert schema, path
            jsonschema.validate(reply.json(), schema | {"components": api["components"]})


def test_every_parameter_has_a_meaning(api):
    bodies = [body_of(api, path)[0]["properties"] for path in operations(api, "post")]
    bodies += [followed(api, x["parameters"])["properties"] for x in bodies if "parameters" in x]
    fields = [field for body in bodies for field in body.items()]
    assert "do_sample" in dict(fields)
    assert not [name for name, one in fields if not one.keys() & {"description", "$ref"}]


def test_a_classifier_is_described_by_what_it_accepts(server, api):
    described = {}
    for alias in ("sentiment", "entails", "ranks", "chats"):
        body, example = body_of(api, f"/models/{alias}/classify")
        described[alias] = own = followed(api, body["properties"]["parameters"])["properties"]
        for function in own.get("function_to_apply", {}).get("enum", ()):
            assert server.post(alias, "a", function_to_apply=function).status_code == 200
        labelled = server.post(f"{alias}/classify", example["inputs"], candidate_labels="a,b")
        assert labelled.is_success == ("candidate_labels" in own)
    assert "none" in described["ranks"]["function_to_apply"]["enum"]
    assert "function_to_apply" not in described["chats"]
