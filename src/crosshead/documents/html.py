"""HTML pages and fragments.

Writing a parsed tree would lower the case of attributes, complete a fragment and close its tags. So
the source is only tokenised, and the text between its tags is written anew.
"""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from html.parser import HTMLParser
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from ..errors import CrossheadError
from ..text.characters import in_script
from ..text.placeholders import has_letters
from .document import Edit, Paragraph, TextDocument, line_starts
from .passage import Kind, Mark, Passage, Piece


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


MAX_DEPTH = 512
INLINE = names(
    "a abbr acronym b bdi bdo big br button cite code data del dfn em font i img input ins kbd "
    "label mark math nobr q rp rt ruby s samp small span strike strong sub sup svg time tt u var "
    "wbr"
)
CONTROLS = names("a button label")
VOID = names("area base br col embed hr img input link meta param source track wbr")
NOT_PROSE = names("code kbd math pre samp script style svg textarea tt var xmp")
NOT_READ = names("nav noscript script style svg template")
# For a start tag, the open elements that it ends, besides a paragraph.
IMPLIED_ENDS = {
    **{name: names(name) for name in ("li", "option")},
    **dict.fromkeys(("dd", "dt"), names("dd dt")),
    **dict.fromkeys(("td", "th"), names("td th")),
    "tr": names("td th tr"),
    "body": names("head"),
}
SPACE = re.compile(r"[ \t\n\f]+")
# Code within a page: Jinja, Liquid and the like, then ERB and PHP.
TEMPLATE = re.compile(
    r"(?s)(\{\{[^{}]*\}\}|\{%[^{}]*%\}|\{#[^{}]*#\}|<%(?:(?!<%).)*?%>|<\?(?:php|=).*?(?:\?>|\Z))"
)
NOT_MARKUP = str.maketrans("<>\"'", "____")
DECLARES_CHARSET = re.compile(r"(?i)<meta\s(?:[^\"']*charset|[^>]*http-equiv)")
CHARSET = re.compile(r"(?i)charset\s*=\s*[\"']?([\w-]+)")


class Element(NamedTuple):
    """An open element, and what holds for the text in it."""

    name: str = ""
    is_prose: bool = True
    is_translated: bool = True  # by the attribute
    is_read: bool = True
    in_control: bool = False


class Token(NamedTuple):
    """A tag or a text, which ends where the next begins. A block's tag has no kind."""

    start: int
    line: int
    kind: Kind | type[str] | None
    name: str
    element: Element


class Tokeniser(HTMLParser):
    """Lists the tokens of a source, each with the element that it lies in."""

    def __init__(self, source: str, name: str, first_line: int) -> None:
        super().__init__()
        self.tokens: list[Token] = []
        self._name, self._first_line, self._starts = name, first_line, line_starts(source)
        self._open = [Element()]
        self._counts: Counter[str] = Counter()
        try:
            # The parser holds back a last text. `close` would release it, but in quadratic time.
            self.feed(TEMPLATE.sub(lambda code: code[0].translate(NOT_MARKUP), source) + "<hr>")
        except AssertionError as error:
            raise self._fault(f"not valid HTML ({error}). Mend it.") from error
        is_closed = not self.rawdata and self.tokens[-1].start == len(source)
        self.unclosed = None if is_closed else self._line()
        self._add(None)
        self.tokens = [one._replace(start=min(one.start, len(source))) for one in self.tokens]

    def _line(self) -> int:
        return self._first_line + self.getpos()[0] - 1

    def _fault(self, problem: str) -> CrossheadError:
        return CrossheadError(f"{self._name}, line {self._line()}: {problem}")

    def _add(self, kind: Kind | type[str] | None, name: str = "") -> None:
        line, column = self.getpos()
        start = self._starts[line - 1] + column
        self.tokens.append(Token(start, self._line(), kind, name, self._open[-1]))

    def _close_from(self, depth: int) -> None:
        self._counts.subtract(element.name for element in self._open[depth:])
        del self._open[depth:]

    def _is_inline(self, tag: str) -> bool:
        return tag in INLINE or "-" in tag or self._counts["svg"] + self._counts["math"] > 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if not self._is_inline(tag):
            for depth in range(len(self._open) - 1, 0, -1):
                if (name := self._open[depth].name) == "p" or name in IMPLIED_ENDS.get(tag, ()):
                    self._close_from(depth)
                elif name not in INLINE:
                    break
        if tag in VOID:
            return self.handle_startendtag(tag, attrs)
        if len(self._open) > MAX_DEPTH:
            raise self._fault(f"elements are nested more than {MAX_DEPTH} deep. Close them.")
        self._open.append(element_in(self._open[-1], tag, dict(attrs)))
        self._counts[tag] += 1
        self._add(Kind.OPEN if self._is_inline(tag) else None, tag)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add(Kind.BREAK if tag == "br" else Kind.EMPTY if self._is_inline(tag) else None, tag)

    def handle_endtag(self, tag: str) -> None:
        self._add(Kind.CLOSE if self._is_inline(tag) else None, tag)
        if self._counts[tag]:
            depths = range(len(self._open) - 1, 0, -1)
            self._close_from(next(depth for depth in depths if self._open[depth].name == tag))

    def handle_data(self, data: str) -> None:
        self._add(str)

    def handle_comment(self, data: str) -> None:
        self._add(Kind.EMPTY)

    handle_pi = unknown_decl = handle_comment

    def handle_decl(self, decl: str) -> None:
        self._add(None)


def element_in(parent: Element, tag: str, attributes: dict[str, str | None]) -> Element:
    translate = str(attributes.get("translate")).lower()
    refuses = translate == "no" or "notranslate" in (attributes.get("class") or "").split()
    return Element(
        tag,
        parent.is_prose and tag not in NOT_PROSE,
        translate == "yes" or (parent.is_translated and not refuses),
        parent.is_read and tag not in NOT_READ and "hidden" not in attributes,
        parent.in_control or tag in CONTROLS,
    )


Sourced = tuple[Token, str]  # a token and its source


class Markup:
    """Some HTML, from a page or from a block in Markdown: its passages, and their edits."""

    def __init__(self, source: str, name: str, first_line: int = 1) -> None:
        tokeniser = Tokeniser(source, name, first_line)
        tokens, self.unclosed = tokeniser.tokens, tokeniser.unclosed  # the line of what never ends
        self.tokens = [
            (token, source[token.start : after.start]) for token, after in pairwise(tokens)
        ]
        self.passages: list[Passage] = []
        self._spans: list[tuple[int, int]] = []
        for block in self.blocks():
            texts = [token for token, own in block if token.kind is str and has_letters(own)]
            is_menu = all(token.element.in_control for token in texts)  # each stands alone
            for run in runs(block, lambda token: token.name in CONTROLS) if is_menu else [block]:
                self._add(run)

    def blocks(self) -> Iterator[list[Sourced]]:
        """Each run of text and inline tags."""
        return runs(self.tokens, lambda token: token.kind is None)

    def _add(self, run: list[Sourced]) -> None:
        run = without_outer_lines(without_outer_lines(run, str.lstrip)[::-1], str.rstrip)[::-1]
        pieces: list[Piece] = []
        for is_kept, group in groupby(run, lambda one: not is_translated(one[0].element)):
            if is_kept:
                pieces.append(Mark(Kind.WORD, "".join(own for _, own in group)))
            else:
                pieces += (piece for token, own in group for piece in pieces_of(token, own))
        # The indentation round the text stays where it is.
        (first, head), (last, tail) = run[0], run[-1]
        start, end = first.start, last.start + len(tail)
        if isinstance(pieces[0], str):
            pieces[0] = pieces[0].lstrip(" ")
            start += len(head) - len(head.lstrip(" \t\n\f"))
        if isinstance(pieces[-1], str):
            pieces[-1] = pieces[-1].rstrip(" ")
            end -= len(tail) - len(tail.rstrip(" \t\n\f"))
        if (passage := Passage(pieces, place_of(run))).has_prose:
            self.passages.append(passage)
            self._spans.append((start, end))

    def edits(self, offset: int = 0) -> Iterator[Edit]:
        """The changes, for a source that begins at `offset` in its file."""
        for passage, (start, end) in zip(self.passages, self._spans, strict=True):
            if passage.changed:
                parts = (escaped(x) if isinstance(x, str) else x.source for x in passage.pieces())
                yield Edit(offset + start, offset + end, "".join(parts))


def runs(tokens: list[Sourced], divides: Callable[[Token], bool]) -> Iterator[list[Sourced]]:
    return (list(run) for is_cut, run in groupby(tokens, lambda x: divides(x[0])) if not is_cut)


def without_outer_lines(run: list[Sourced], strip: Callable[[str], str]) -> list[Sourced]:
    """Leave out the lines that a run begins with, if they hold only tags."""
    first = 0
    for at, (token, source) in enumerate(run):
        if token.kind is str and source.count("\n") > strip(source).count("\n"):
            first = at
        if (token.kind is str and source.strip()) or not is_translated(token.element):
            break
    return run[first:]


def is_translated(element: Element) -> bool:
    return element.is_prose and element.is_translated


def pieces_of(token: Token, source: str) -> Iterator[Piece]:
    if isinstance(token.kind, Kind):
        yield Mark(token.kind, source)
        return
    for at, part in enumerate(TEMPLATE.split(source)):
        yield template_mark(part) if at % 2 else html.unescape(SPACE.sub(" ", part))


def template_mark(source: str) -> Mark:
    """A template's variable is a word, but its statements must keep their order."""
    is_variable = re.match(r"\{\{[^#/<%^]|<[%?]=|<\?php\s+echo", source)
    return Mark(Kind.WORD if is_variable else Kind.EMPTY, source)


def place_of(run: list[Sourced]) -> str:
    token, own = next((one for one in run if one[0].kind is str and one[1].strip()), run[0])
    blank_lines = own.count("\n", 0, len(own) - len(own.lstrip()))
    return f"line {token.line + blank_lines}"


def escaped(text: str) -> str:
    text = html.escape(SPACE.sub(" ", text), quote=False).replace("\xa0", "&nbsp;")
    return re.sub(r"\{(?=[{%#])", "&#123;", text)  # or a template would run it


class Page(TextDocument):
    """An HTML file. Each block of text is a passage."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path, encoding)
        self.markup = Markup(self.source, self.name)
        self.passages = self.markup.passages
        if line := self.markup.unclosed:
            raise self.fault(line, "a tag, a quotation or a comment is never closed. Close it.")

    def edits(self) -> Iterator[Edit]:
        yield from self.markup.edits()
        for token, source in self.markup.tokens:  # the output is UTF-8, and must say so
            found = CHARSET.search(source) if DECLARES_CHARSET.match(source) else None
            if found and found[1].lower() != "utf-8":
                yield Edit(token.start + found.start(1), token.start + found.end(1), "utf-8")


def paragraphs(path: Path, encoding: str | None) -> Iterator[Paragraph]:
    """The text that a reader of the page sees, without its navigation."""
    for block in Page(path, encoding).markup.blocks():
        parts = (
            "\n"
            if token.kind is Kind.BREAK
            else in_script(html.unescape(SPACE.sub(" ", own)), token.element.name)
            for token, own in block
            if token.element.is_read and token.kind in (str, Kind.BREAK)
        )
        lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
        if text := "\n".join(filter(None, lines)):
            yield Paragraph(text, place_of(block))
