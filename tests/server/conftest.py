import pytest

from crosshead.nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier

from .. import published, tiny
from .running import Server


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Tiny models by alias, for the tasks whose published ones are large."""
    root = tmp_path_factory.mktemp("served")
    verdicts = {"id2label": dict(enumerate(["contradiction", "neutral", "entailment"]))}
    tiny.write(root / "entails", "bart", SequenceClassifier, **verdicts)
    tiny.write(
        root / "tags", "bert", TokenClassifier, id2label=dict(enumerate(["O", "B-A", "B-B"]))
    )
    tiny.write(root / "answers", "bart", SpanExtractor)
    tiny.write(root / "fills", "bert", LanguageModel)
    tiny.write(root / "rewrites", "t5")
    tiny.write(root / "writes", "gpt2")
    return {path.name: path for path in sorted(root.iterdir())}


@pytest.fixture(scope="session")
def server(folders):
    named = {"sentiment": published.SENTIMENT, "t5": published.T5, "gpt2": published.GPT2}
    models = [f"{alias}={name}" for alias, name in named.items()]
    with Server([*models, published.MINILM, *folders.values()], "--access-log") as running:
        yield running
