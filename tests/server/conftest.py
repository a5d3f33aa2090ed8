import base64
import hashlib

import pytest
import torch

from crosshead.nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from crosshead.server.openai.token_arrays import CACHED_NAME

from .. import published, tiny
from . import tools
from .running import HOLDABLE, Server, patched


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Tiny models by alias, for the tasks whose published ones are large."""
    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("served")
    verdicts = {"id2label": dict(enumerate(["contradiction", "neutral", "entailment"]))}
    tiny.write(root / "entails", "bart", SequenceClassifier, **verdicts)
    tiny.write(
        root / "tags", "bert", TokenClassifier, id2label=dict(enumerate(["O", "B-A", "B-B"]))
    )
    tiny.write(root / "answers", "bart", SpanExtractor)
    tiny.write(root / "fills", "bert", LanguageModel)
    tiny.edit(root / "fills/config_sentence_transformers.json", prompts={"query": "Q: "})
    tiny.write(root / "rewrites", "t5")
    tiny.write(root / "writes", "gpt2")
    tiny.write(root / "ranks", "bert", SequenceClassifier, id2label={0: "match"})
    tiny.write_chat_model(root / "chats", max_position_embeddings=1024)
    template = tools.template(*tools.FORMATS["list"])
    tiny.write_chat_model(root / "calls", template=template, max_position_embeddings=1024)
    return {path.name: path for path in sorted(root.iterdir())}


@pytest.fixture(scope="session")
def server(folders, tmp_path_factory):
    """Its stand-in for OpenAI's vocabulary has a token for each byte."""
    cache = tmp_path_factory.mktemp("tiktoken")
    ranks = b"".join(b"%s %d\n" % (base64.b64encode(bytes([one])), one) for one in range(256))
    (cache / CACHED_NAME).write_bytes(ranks)
    program = patched(
        HOLDABLE,
        f"import os; os.environ['TIKTOKEN_CACHE_DIR'] = {str(cache)!r}",
        "from crosshead.server.openai import token_arrays",
        f"token_arrays.CACHED_DIGEST = {hashlib.sha256(ranks).hexdigest()!r}",
    )
    named = {"sentiment": published.SENTIMENT, "t5": published.T5, "gpt2": published.GPT2}
    models = [*(f"{alias}={name}" for alias, name in named.items()), published.MINILM]
    options = "--access-log", "--cors", "HTTP://App.test:80/"
    with Server([*models, *folders.values()], *options, program=program) as running:
        yield running
