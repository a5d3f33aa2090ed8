"""The Python in the docs runs as it is written, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text() for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize(
    ("page", "fence"),
    [
        pytest.param(page, fence, marks=marks, id=f"{page.name} {fence}")
        for fence, marks in [("python", ()), ("python large", pytest.mark.large)]
        for page in PAGES
        if f"```{fence}\n" in PAGES[page]
    ],
)
def test_examples(page, fence, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(rf"```{fence}\n(.*?)```", PAGES[page], re.DOTALL))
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
