"""OpenAI's protocol: the routes under /v1."""
