"""gettext's catalogues (.po) and templates (.pot).

polib reads each entry. Its writer would move obsolete entries and drop some of their comments, so
only the lines that change are written anew.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polib

from ..errors import CrossheadError, OptionError, logger
from ..text.languages import language
from .document import Edit, TextDocument
from .message import MessageText
from .plural_forms import BY_LANGUAGE, PluralForms, stated_forms

STRING = re.compile(r'"((?:[^"\\]|\\.)*)"\s*')
STATEMENT = re.compile(
    rf"(msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d\])?\s*((?:{STRING.pattern})+)"
)
# polib knows no \a, and no character by its number.
ESCAPE = re.compile(
    r"\\(?:(?P<octal>[01][0-7]{2}|[0-7]{1,2}(?![0-7]))|x(?P<hexadecimal>[0-7][0-9A-Fa-f])|.)"
)
CONTROL = re.compile("[\0-\x1f\x7f]")
CONVERSION = r"[-+#0']*+(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:(?:hh?|ll?|[Ljqtz])?[A-Za-z@]|<PRI\w+>)"
UNNAMED = re.compile(rf"%%|%{CONVERSION}|\{{\}}")
NAMED = re.compile(rf"%(?:\d+\$|\(\w+\)){CONVERSION}|%\d+|[{{}}]")
STRAY_PERCENT = re.compile(rf"%(?!\d+\$|\(\w+\){CONVERSION})")
PRINTF_FLAGS = {f"{name}-format" for name in ("c", "objc", "python", "php", "perl", "javascript")}


@dataclass
class Entry:
    """An entry as polib reads it, and where its parts are in the source."""

    statements: list[str] = field(default_factory=list)
    line: int = 0  # of its first keyword
    start: int | None = None  # where a line of flags would go
    flags: Edit | None = None
    msgstr: tuple[int, int] | None = None
    parsed: polib.POEntry = field(default_factory=polib.POEntry)
    messages: list[MessageText] = field(
        default_factory=list
    )  # those to translate: singular, plural


class Catalogue(TextDocument):
    """Fills in the entries that have no translation."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        declared = polib.detect_encoding(str(path))
        is_usual = declared.lower() in ("utf-8", "ascii", "us-ascii")
        super().__init__(path, encoding or (None if is_usual else declared))
        self._header: Entry | None = None
        self._fields: dict[str, str] = {}
        self._entries: list[Entry] = []
        self._forms: PluralForms | None = None
        for entry in self._split():
            self._parse(entry)
        if not (self._entries or self._header):
            raise CrossheadError(f"{self.name} has no msgid, so it is not a gettext catalogue.")

    def _split(self) -> Iterator[Entry]:
        entry, end = Entry(), -1
        for number, line in enumerate(self.source.split("\n"), start=1):
            start, end, line = end + 1, end + 1 + len(line), line.strip()
            statement = STATEMENT.fullmatch(line)
            if line and not statement and line[0] != "#":
                raise self._damaged(number)
            keyword = statement and (statement[1] or "")
            if line and entry.msgstr and (keyword is None or keyword in ("msgctxt", "msgid")):
                yield entry
                entry = Entry()
            if line.startswith("#~") and not entry.statements:
                entry = Entry()  # the flags so far were this obsolete entry's
            elif line.startswith("#,"):
                earlier = f"{entry.flags.text}," if entry.flags else "#,"
                entry.flags = Edit(start, end, earlier + line[2:])
            elif entry.start is None and (statement or line.startswith("#|")):
                entry.start = start
            if statement:
                entry.line = entry.line or number
                text = ESCAPE.sub(for_polib, "".join(STRING.findall(statement[2])))
                entry.statements.append(f'{keyword} "{text}"')
                if entry.msgstr or str(keyword).startswith("msgstr"):
                    entry.msgstr = entry.msgstr[0] if entry.msgstr else start, end
        if entry.statements:
            yield entry

    def _parse(self, entry: Entry) -> None:
        flags = [entry.flags.text] if entry.flags else []
        try:
            read = polib.pofile("\n".join([*flags, *entry.statements]), encoding="utf-8")
        except OSError as error:
            raise self._damaged(entry.line) from error
        if not read:  # polib takes an entry with an empty msgid for the header
            if not entry.statements[0].startswith("msgctxt"):
                self._header, self._fields = entry, read.metadata
            return
        parsed = entry.parsed = read[0]
        if not entry.msgstr or bool(parsed.msgid_plural) != bool(parsed.msgstr_plural):
            raise self._damaged(entry.line)
        self._entries.append(entry)
        if not (parsed.msgstr or any(parsed.msgstr_plural.values())):
            texts = filter(None, (parsed.msgid, parsed.msgid_plural))
            entry.messages = [
                MessageText(hidden(one, parsed), f"line {entry.line}") for one in texts
            ]
            self.passages += (passage for one in entry.messages for passage in one.passages)

    def _damaged(self, line: int) -> CrossheadError:
        return self.fault(line, "not valid in a .po file. msgfmt can say what to mend.")

    def set_language(self, target: str | None) -> None:
        stated = self._fields.get("Language", "")
        if not (target or stated):
            raise OptionError("{} must record its language. Name it with {target}.", self.name)
        code = locale_code(target) if target else stated
        base = code.partition("_")[0]
        is_other = bool(stated) and re.split("[-_@]", stated)[0] != base
        if is_other and any(not entry.messages for entry in self._entries):
            logger.warning("%s has translations into %s, which stay.", self.name, stated)
        own = stated_forms(self._fields.get("Plural-Forms", ""))
        known = BY_LANGUAGE.get(code) or BY_LANGUAGE.get(base)
        # A template may state English forms, but a catalogue in this language knows best.
        self._forms = (own or known) if stated and not is_other else (known or own)
        if not self._forms and any(entry.parsed.msgid_plural for entry in self._entries):
            raise CrossheadError(
                f"The plural forms of {code} are not known. State them in the header of "
                f"{self.name}, as Plural-Forms."
            )
        self._fields |= {
            "Language": stated if stated and not is_other and code == base else code,
            "MIME-Version": "1.0",
            "Content-Type": "text/plain; charset=UTF-8",
            "Content-Transfer-Encoding": "8bit",
        }
        if self._forms:
            self._fields["Plural-Forms"] = str(self._forms)

    def edits(self) -> Iterator[Edit]:
        header = statement("msgstr", "".join(f"{k}: {v}\n" for k, v in self._fields.items()))
        if self._header and self._header.msgstr:
            yield Edit(*self._header.msgstr, header)
        else:
            yield Edit(0, 0, f'msgid ""\n{header}\n\n')
        for entry in self._entries:
            yield from self._entry_edits(entry)

    def _entry_edits(self, entry: Entry) -> Iterator[Edit]:
        parsed, forms = entry.parsed, self._forms
        sources = zip(entry.messages, (parsed.msgid, parsed.msgid_plural), strict=False)
        texts = [restored(message, source, parsed) for message, source in sources]
        # Existing plurals with another number of forms would fail msgfmt's check.
        doubtful = bool(forms and not texts and len(parsed.msgstr_plural) not in (0, forms.number))
        if len(texts) == 2 and forms and entry.msgstr:
            if forms.number > 2:
                entry.messages[0].passages[0].doubt(
                    f"The language has {forms.number} plural forms, and the source only 2."
                )
            lines = (statement(f"msgstr[{at}]", one) for at, one in plurals(forms, *texts))
            yield Edit(*entry.msgstr, "\n".join(lines))
        elif texts and entry.msgstr:
            yield Edit(*entry.msgstr, statement("msgstr", texts[0]))
        doubtful |= any(one.needs_review for message in entry.messages for one in message.passages)
        if doubtful and not parsed.fuzzy:
            if entry.flags:
                yield entry.flags._replace(text=", ".join(["#", "fuzzy", *parsed.flags]))
            elif entry.start is not None:
                yield Edit(entry.start, entry.start, "#, fuzzy\n")


def locale_code(target: str) -> str:
    """A language as gettext names it: de for German, and pt_BR for pt-br."""
    first, *rest = re.split("[-_]", target)
    regions = (part.upper() for part in rest if len(part) == 2)
    scripts = (part.title() for part in rest if part.title() in ("Hans", "Hant"))
    code = first.lower() if len(first) == 2 else language(first).code
    return "_".join([code, *scripts, *regions])


def for_polib(escape: re.Match[str]) -> str:
    if number := escape["octal"] or escape["hexadecimal"]:
        return polib.escape(chr(int(number, 8 if escape["octal"] else 16)))
    return "\a" if escape[0] == "\\a" else escape[0]


def escaped(text: str) -> str:
    return CONTROL.sub(lambda found: f"\\{ord(found[0]):03o}", polib.escape(text))


def statement(keyword: str, text: str) -> str:
    lines = re.findall(r".*\n|.+", text)
    quoted = (f'"{escaped(line)}"' for line in (lines if len(lines) == 1 else ["", *lines]))
    return f"{keyword} " + "\n".join(quoted)


def plurals(forms: PluralForms, singular: str, plural: str) -> Iterator[tuple[int, str]]:
    choices = forms.choices()
    # "One file" cannot serve a form that is also used for 21.
    suits = forms.number > 1 and (
        choices.count(choices[1]) <= 2 or specifiers(singular) == specifiers(plural)
    )
    return ((at, singular if suits and at == choices[1] else plural) for at in range(forms.number))


def specifiers(text: str) -> tuple[list[str], list[str]]:
    return UNNAMED.findall(text), sorted(NAMED.findall(text))


def hidden(text: str, entry: polib.POEntry) -> str:
    """The text with {} for each of printf's specifiers. The translator keeps those in order."""
    return UNNAMED.sub("{}", text) if PRINTF_FLAGS.intersection(entry.flags) else text


def restored(message: MessageText, source: str, entry: polib.POEntry) -> str:
    """The translation with its specifiers, in doubt if they could make the program fail."""
    if not message.changed:
        return source
    text = message.translation()
    if PRINTF_FLAGS.intersection(entry.flags):
        own = iter(UNNAMED.findall(source))
        text = re.sub(r"\{\}", lambda found: next(own, found[0]), STRAY_PERCENT.sub("%%", text))
    is_format = any(flag.endswith("-format") and flag[:3] != "no-" for flag in entry.flags)
    if is_format and specifiers(text.replace("%%", "")) != specifiers(source.replace("%%", "")):
        message.passages[0].doubt("The translation's format specifiers differ from the source's.")
    return text
