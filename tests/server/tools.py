"""Chat templates that lay calls of tools out in the ways that published ones do."""

OFFER = "{% if tools %}<1>tools:{{ tools | tojson }}<2>{% endif %}"
CALL = '{"name": "{{ call.function.name }}", "KEY": {{ call.function.arguments | tojson }}}'


def template(opening, between, closing, key="arguments"):
    """With no `between`, a reply may hold only one call."""
    if between is None:
        between = "{{ raise_exception('One at a time.') }}"
    calls = CALL.replace("KEY", key) + "{% if not loop.last %}" + between + "{% endif %}"
    return (
        OFFER + "{% for message in messages %}<1>{{ message.role }}:{{ message.content }}"
        "{% if message.tool_calls %}" + opening + "{% for call in message.tool_calls %}"
        + calls + "{% endfor %}" + closing + "{% endif %}<2>{% endfor %}"
        "{% if add_generation_prompt %}<1>assistant:{% endif %}"
    )  # fmt: skip


FORMATS = {
    "tags": ("<call> ", " </call><call> ", " </call>"),  # as Qwen's
    "list": ("<0>[", ", ", "]"),  # as Mistral's, after a special token
    "bare": ("", None, "", "parameters"),  # as Llama's
}
SKY = {"type": "object", "properties": {"sky": {"enum": ["wet", "dry"]}}, "required": ["sky"]}
TOOLS = [
    {"type": "function", "function": {"name": "look", "parameters": SKY}},
    {"type": "function", "function": {"name": "wait"}},
]
