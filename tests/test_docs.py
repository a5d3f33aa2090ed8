"""The Python in the docs runs as it is written, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text() for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in PAGES[page]], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))
    assert "assert " in code
    exec(compile(code, page.name, "exec"), {})


def test_links():
    links = [
        page.parent / link
        for page, text in PAGES.items()
        for link in re.findall(r"\]\(([\w./-]+)[#)]", text)
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
