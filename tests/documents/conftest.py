import pytest

from crosshead.tasks.translate_document import translate_document

from .fakes import FakeTranslator, shout


@pytest.fixture
def translated(tmp_path):
    """Translates a file's content with a function. It keeps what was `seen`, and the `result`."""

    def run(name, content, change=shout, target="de", **options):
        source, output = tmp_path / name, tmp_path / f"out-{name}"
        is_text = isinstance(content, str)
        source.write_bytes(content.encode() if is_text else content)
        translator = FakeTranslator(change)
        run.result = translate_document(translator, source, output, target=target, **options)
        run.seen, run.output = translator.seen, output
        return output.read_bytes().decode() if is_text else output.read_bytes()

    return run
