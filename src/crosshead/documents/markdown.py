"""Markdown. markdown-it finds the blocks of prose, and only their content is written anew."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it.token import Token

from ..errors import logger
from ..text.placeholders import has_letters
from .document import Edit, TextDocument, line_starts
from .html import Markup
from .markdown_inline import MAX_DEPTH, NEW_LINE, OWN_LINE, Inline, parser
from .passage import Passage

# YAML or TOML. An empty line after the dashes makes them a rule instead.
FRONT_MATTER = re.compile(
    r"(?s)\s*(?:---[ \t]*\n(?!\n)(?:.*?\n)??(?:---|\.\.\.)|\+\+\+[ \t]*\n.*?\n\+\+\+)[ \t]*(?=\n|$)"
)
DISPLAY_MATH = re.compile(r"(?m)^\$\$[ \t]*\n(?:(?!```|~~~|\$\$).*\n){1,200}\$\$[ \t]*$")


class Block(NamedTuple):
    """The content of a paragraph, a heading or a cell, at `source[start:end]`."""

    passage: Passage
    start: int
    end: int
    opening: Token
    margin: str = ""  # before its later lines, such as "> "


class Markdown(TextDocument):
    """A Markdown file. Each paragraph, heading and cell is a passage."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path, encoding)
        front = found[0] if (found := FRONT_MATTER.match(self.source)) else ""
        markdown = parser()
        environment: dict[str, Any] = {}
        body = DISPLAY_MATH.sub(lambda math: "\n" * math[0].count("\n"), self.source[len(front) :])
        tokens = markdown.parse("\n" * front.count("\n") + body, environment)
        self._inline = Inline(markdown, environment)
        self._lines, self._starts = self.source.split("\n"), line_starts(self.source)
        self._blocks: list[Block] = []
        self._html: list[tuple[int, Markup]] = []
        self._after_cell = 0
        for opening, token in pairwise([Token("", "", 0), *tokens]):
            line = token.map[0] if token.map else 0
            if token.map and token.level >= MAX_DEPTH - 1:
                problem = f"lists and quotes are nested more than {MAX_DEPTH} deep. Flatten them."
                raise self.fault(line + 1, problem)
            if token.type == "html_block":
                self._add_html(token.content, line)
            elif token.type == "inline" and has_letters(token.content):
                add = self._add_cell if opening.tag in ("th", "td") else self._add_lines
                add(opening, token.content, line)

    def _add_html(self, content: str, line: int) -> None:
        # In a list or a quote, each line has a margin, so they go one by one.
        is_plain = self.source.startswith(content, self._starts[line])
        for at, part in enumerate([content] if is_plain else content.split("\n"), start=line):
            if is_plain or re.fullmatch(r"\s*<(\w+)\b[^<>]*>.*</\1>\s*", part):
                start = self.source.index(part.strip(), self._starts[at])
                self._html.append((start, Markup(part.strip(), self.name, at + 1)))
                self.passages += self._html[-1][1].passages
            elif has_letters(re.sub(r"<[^<>]*>", "", part)):
                logger.warning(
                    "%s, line %d: HTML that spans lines of a list or a quote is not translated.",
                    *(self.name, at + 1),
                )

    def _add_cell(self, opening: Token, content: str, line: int) -> None:
        source = content.replace("|", "\\|")
        start = self.source.index(source, max(self._starts[line], self._after_cell))
        self._after_cell = start + len(source)
        self._add(opening, content, line, start, self._after_cell)

    def _add_lines(self, opening: Token, content: str, first: int) -> None:
        groups: list[list[tuple[int, str]]] = [[]]
        for line, text in enumerate(content.split("\n"), start=first):
            text = text.lstrip(" \t")
            if OWN_LINE.fullmatch(text.rstrip()):
                groups.append([])
            elif NEW_LINE.match(text):
                groups.append([(line, text)])
            else:
                groups[-1].append((line, text))
        for group in filter(None, groups):
            group[-1] = group[-1][0], group[-1][1].rstrip(" \t")
            columns = [self._lines[line].rindex(text) for line, text in group]
            (line, _), (last, tail) = group[0], group[-1]
            start, end = self._starts[line] + columns[0], self._starts[last] + columns[-1]
            margin = self._lines[last][: columns[-1]]
            own = "\n".join(text for _, text in group)
            self._add(opening, own, line, start, end + len(tail), margin)

    def _add(
        self, opening: Token, content: str, line: int, start: int, end: int, margin: str = ""
    ) -> None:
        self.passages.append(Passage(self._inline.read(content), f"line {line + 1}"))
        self._blocks.append(Block(self.passages[-1], start, end, opening, margin))

    def edits(self) -> Iterator[Edit]:
        for offset, markup in self._html:
            yield from markup.edits(offset)
        for passage, start, end, opening, margin in self._blocks:
            if not passage.changed:
                continue
            original, has_hashes = self.source[start:end], opening.markup.startswith("#")
            text = self._inline.write(passage.pieces(), original, starts_line=not has_hashes)
            if opening.tag in ("th", "td"):
                text = text.replace("|", "\\|")
            elif has_hashes:
                text = re.sub(r"(?<!\S)#+$", r"\\\g<0>", text)  # these would close the heading
            if "\\\n" in original:  # the author's way to break a line
                text = text.replace("  \n", "\\\n")
            yield Edit(start, end, text.replace("\n", f"\n{margin}"))
