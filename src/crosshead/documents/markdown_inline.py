"""Turns a Markdown paragraph into text and marks, and its translation back into Markdown."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from .html import TEMPLATE, template_mark
from .passage import Kind, Mark, Piece, joined

MAX_DEPTH = 100
MAX_BRACKETS = 20  # deeper ones are text. Each bracket costs time in proportion to this.
Rule = Callable[[StateInline, bool], bool]

# What common dialects add: footnotes, wiki links, mathematics, emoji and headings' ids.
DIALECTS = re.compile(
    r"(?P<tag>\[\^[^][\s]+\]:?|\{[#:.][^{}\n]*\}|:[a-z][a-z0-9_+-]+:(?!\w))"
    r"|\[\[[^][\n]+\]\]|\$\$[^$]+\$\$|\$(?![\s\d])[^$\n]{1,300}(?<!\s)\$(?!\d)"
)
# Lines that dialects read as a whole: alerts, containers, admonitions, imports and templates.
OWN_LINE = re.compile(
    r"\[![A-Za-z]+\][+-]?|\[(?:TOC|toc)\]|(?::::|!!!|\?\?\?).*|import .* from ['\"].*|\{%.*%\}"
)
NEW_LINE = re.compile(r"\[\^[^][\s]+\]:|: ")  # a footnote's or a term's definition
TASK = re.compile(r"\[[ xX]\] |: ")
KEPT_ELEMENT = re.compile(
    r"(?i)<(code|kbd|samp|var|tt|script|style)\b|<(\w+)\s[^<>]*translate=[\"']?no"
)
BLOCK_START = re.compile(r"^(\d{1,9})(?=[.)](?:\s|$))|^(?=[-+*#>=~`<\[|_:])")
SPECIAL = re.compile(r"[\\`*\[\]<~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|!$|(?<=\{)[{%]")
AS_HTML = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "s"}


def with_source(rule: Rule) -> Rule:
    """A rule that notes its source on its last token, since markdown-it keeps no offsets."""

    def noting(state: StateInline, silent: bool) -> bool:
        start, before = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if len(state.tokens) > before:
            token, source = state.tokens[-1], state.src[start : state.pos]
            if rule in (rules_inline.link, rules_inline.image):
                start += rule is rules_inline.image
                end = state.md.helpers.parseLinkLabel(state, start)
                source = state.src[end : state.pos]
                if source in ("]", "][]"):  # the text is also the reference's label
                    source = f"][{state.src[start + 1 : end]}]"
            token.meta["source"] = source
        return True

    return noting


def dialect(state: StateInline, silent: bool) -> bool:
    """The rule for markup that CommonMark would take for text."""
    source, start = state.src, state.pos
    if found := TEMPLATE.match(source, start, state.posMax):
        mark = template_mark(found[0])
    elif found := DIALECTS.match(source, start, state.posMax):
        mark = Mark(Kind.EMPTY if found["tag"] else Kind.WORD, found[0])
    else:
        return False
    if source[found.end() : found.end() + 1] == "(" and found[0][0] == "[":
        return False  # a link
    if not silent:
        state.push("dialect", "", 0).meta["mark"] = mark
    state.pos = found.end()
    return True


def parser() -> MarkdownIt:
    """CommonMark with GitHub's tables. Blocks are parsed alone, and their content on demand."""
    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH})
    markdown.enable(["table", "strikethrough"]).disable(["inline", "text_join"])
    markdown.inline.ruler.before("link", "dialect", dialect)
    markdown.inline.ruler.at("backticks", with_source(rules_inline.backtick))
    for name in ("link", "image", "autolink"):
        markdown.inline.ruler.at(name, with_source(getattr(rules_inline, name)))
    return markdown


class Inline:
    """Reads and writes the content of blocks, with the parser that has found them."""

    def __init__(self, markdown: MarkdownIt, environment: dict[str, Any]) -> None:
        self._markdown, self._environment = markdown, environment
        markdown.options["maxNesting"] = MAX_BRACKETS

    def _tokens(self, content: str) -> list[Token]:
        return self._markdown.inline.parse(content, self._markdown, self._environment, [])

    def read(self, content: str) -> list[Piece]:
        """Text and marks, with hard-wrapped lines joined."""
        box = found[0] if (found := TASK.match(content)) else ""
        pieces = with_kept_elements(list(pieces_of(self._tokens(content[len(box) :]))))
        return joined([Mark(Kind.EMPTY, box), *pieces] if box else pieces)

    def write(self, pieces: Sequence[Piece], original: str, starts_line: bool) -> str:
        """The plainest Markdown that reads back as these pieces."""
        pieces = joined(with_spaces_outside(pieces))
        # A character that the author always escaped may mean something in their dialect.
        habits = [
            one for one in "$*<[]_{}~" if 0 < original.count(one) == original.count(f"\\{one}")
        ]
        for escape in (re.compile("|".join(map(re.escape, habits)) or "(?!)"), SPECIAL):
            if self.read(text := written(pieces, escape, starts_line)) == pieces:
                return text
        # Emphasis needs a space or punctuation beside it, which the translation may lack.
        return written(list(map(as_html, pieces)), SPECIAL, starts_line)


def pieces_of(tokens: Sequence[Token]) -> Iterator[Piece]:
    in_autolink = False
    for token in tokens:
        source = token.meta.get("source", token.markup)
        if token.markup == "autolink":
            if not (in_autolink := token.nesting > 0):
                yield Mark(Kind.WORD, source)
        elif token.type in ("text", "text_special"):
            yield "" if in_autolink else token.content
        elif token.type == "softbreak":
            yield " "
        elif token.type == "hardbreak":
            yield Mark(Kind.BREAK, "  \n")
        elif token.type == "dialect":
            yield token.meta["mark"]
        elif token.type == "code_inline":
            yield Mark(Kind.WORD, source)
        elif token.type == "html_inline":
            is_break = re.match(r"(?i)<br\b", token.content)
            yield Mark(Kind.BREAK if is_break else Kind.EMPTY, token.content)
        elif token.type == "image":
            yield Mark(Kind.OPEN, "![")
            yield from pieces_of(token.children or [])
            yield Mark(Kind.CLOSE, source)
        else:
            kind = Kind.OPEN if token.nesting > 0 else Kind.CLOSE
            yield Mark(kind, "[" if token.type == "link_open" else source)


def with_kept_elements(pieces: list[Piece]) -> Iterator[Piece]:
    """Make one word of an HTML element such as <kbd>, with all that it holds."""
    held: list[Piece] = []
    closing = ""
    for piece in pieces:
        source = piece.source if isinstance(piece, Mark) else ""
        if not held and (found := KEPT_ELEMENT.match(source)):
            closing = f"</{found[1] or found[2]}>".lower()
        elif not held:
            yield piece
            continue
        held.append(piece)
        if source.lower() == closing:
            yield Mark(Kind.WORD, written(held, SPECIAL, starts_line=False))
            held = []
    yield from held


def with_spaces_outside(pieces: Sequence[Piece]) -> list[Piece]:
    """Move spaces out of emphasis, which they would undo. Texts and marks alternate."""
    texts = [re.sub(r"[ \t\n]+", " ", piece) for piece in pieces if isinstance(piece, str)]
    marks = [piece for piece in pieces if isinstance(piece, Mark)]
    for at in reversed(range(len(marks))):
        if marks[at].kind is Kind.OPEN and marks[at].source in AS_HTML and texts[at + 1][:1] == " ":
            texts[at : at + 2] = f"{texts[at].rstrip(' ')} ", texts[at + 1][1:]
    for at, mark in enumerate(marks):
        if mark.kind is Kind.CLOSE and mark.source in AS_HTML and texts[at][-1:] == " ":
            texts[at : at + 2] = texts[at][:-1], f" {texts[at + 1].lstrip(' ')}"
        elif mark.source.endswith("\n"):
            texts[at : at + 2] = texts[at].rstrip(" "), texts[at + 1].lstrip(" ")
    texts[0] = texts[0].lstrip(" ")
    texts[-1] = texts[-1].rstrip(" ")
    return [texts[0], *(one for pair in zip(marks, texts[1:], strict=True) for one in pair)]


def written(pieces: Sequence[Piece], escape: re.Pattern[str], starts_line: bool) -> str:
    parts = []
    for piece in pieces:
        if isinstance(piece, Mark):
            parts.append(piece.source)
        else:
            text = escape.sub(r"\\\g<0>", piece)
            parts.append(BLOCK_START.sub(r"\1\\", text, count=1) if starts_line else text)
        starts_line = parts[-1].endswith("\n")
    return "".join(parts)


def as_html(piece: Piece) -> Piece:
    if isinstance(piece, str) or piece.source not in AS_HTML:
        return piece
    return piece._replace(source=f"<{'/' * (piece.kind is Kind.CLOSE)}{AS_HTML[piece.source]}>")
