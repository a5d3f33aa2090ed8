"""XML of any vocabulary. Nothing tells which elements are inline, so a line is a passage."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape, unescape

from .document import Edit, TextDocument
from .passage import Kind, Mark, Passage, Piece

# What is never closed runs to the end, so that time stays linear.
TOKEN = re.compile(
    r"""
    (?P<cut> \n | <!--.*?(?:-->|\Z) | <\?.*?(?:\?>|\Z) | <!DOCTYPE[^\[>]*(?:\[.*?(?:\]\s*>|\Z)|>)? )
    | <!\[CDATA\[ (?P<literal>.*?) (?:\]\]>|\Z)
    | (?P<code> <(?P<name>code|script|style)(?:\s[^<>]*)?(?<!/)>.*?(?:</(?P=name)>|\Z) )
    | (?P<tag> <(?:[^<>"']|"[^<"]*"|'[^<']*')*+> | &(?!amp;|lt;|gt;|quot;|apos;)\#?[\w.-]+; )
    | [^<&\n]+ | .
    """,
    re.VERBOSE | re.DOTALL,
)
QUOTES = {"&quot;": '"', "&apos;": "'"}
ENCODING = re.compile(r"\s*<\?xml[^>]*?encoding\s*=\s*[\"']([\w-]+)")


class Xml(TextDocument):
    """Translates the text between tags. It is never parsed, so no entity is expanded."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path, encoding)
        self._spans: list[tuple[int, int, bool]] = []  # and whether each is within CDATA
        run: list[re.Match[str]] = []
        line = first = 1
        for token in TOKEN.finditer(self.source):
            if token[0] == "<" or (token[0][:4] == "<!--" and token[0][-3:] != "-->"):
                raise self.fault(
                    line, "a tag or a comment is never closed. Close it, or write &lt;."
                )
            is_cut = token["cut"] is not None or token["literal"] is not None
            is_sibling = bool(run) and run[-1][0][:2] == "</" and re.match(r"<\w", token[0])
            if is_cut or is_sibling:
                self._add(run, first)
                run = []
            if token["literal"]:
                self.passages.append(Passage([token["literal"]], f"line {line}"))
                self._spans.append((*token.span("literal"), True))
            first = first if run else line
            run += [] if is_cut else [token]
            line += token[0].count("\n")
        self._add(run, first)

    def _add(self, run: list[re.Match[str]], line: int) -> None:
        if run:
            self.passages.append(Passage(pieces_of(run), f"line {line}"))
            self._spans.append((run[0].start(), run[-1].end(), False))

    def edits(self) -> Iterator[Edit]:
        if (found := ENCODING.match(self.source)) and found[1].lower() != "utf-8":
            yield Edit(*found.span(1), "UTF-8")
        for passage, (start, end, is_literal) in zip(self.passages, self._spans, strict=True):
            if passage.changed and is_literal:
                yield Edit(start, end, passage.translation.replace("]]>", "]]]]><![CDATA[>"))
            elif passage.changed:
                parts = (escape(x) if isinstance(x, str) else x.source for x in passage.pieces())
                yield Edit(start, end, "".join(parts))


def pieces_of(run: list[re.Match[str]]) -> Iterator[Piece]:
    text: list[str] = []
    for token in run:
        if not (token["tag"] or token["code"]):
            text.append(token[0])
            continue
        yield unescape("".join(text), QUOTES)
        yield Mark(Kind.WORD if token["code"] or token[0][0] == "&" else Kind.EMPTY, token[0])
        text = []
    yield unescape("".join(text), QUOTES)
