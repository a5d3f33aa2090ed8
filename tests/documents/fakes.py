"""Translators whose output is known, and documents that no library here writes."""

import io
import re
import zipfile
from types import SimpleNamespace

from hypothesis import strategies

from crosshead.text.placeholders import PLACEHOLDERS


def same(text):
    return text


def shout(text):
    """Capitals, with placeholders as they were: the contract of the real translator."""
    return re.sub(
        f"(?P<kept>{PLACEHOLDERS.pattern}\n)|.",
        lambda found: found["kept"] or found[0].upper(),
        text,
        flags=re.VERBOSE,
    )


class FakeTranslator:
    """Doubts any text that has the word "doubtful"."""

    def __init__(self, change=shout):
        self.change, self.seen, self.defaults = change, [], {}

    def iterate(self, texts, **options):
        for text in texts:
            self.seen.append(text)
            warnings = ["It is doubtful."] * ("doubtful" in text)
            yield SimpleNamespace(
                text=self.change(text), warnings=warnings, needs_review=bool(warnings)
            )


def made_of(*parts, least=1, most=12):
    """Texts made of these parts, in any order."""
    return strategies.lists(strategies.sampled_from(parts), min_size=least, max_size=most).map(
        "".join
    )


def pdf(*pages, locked=False):
    """A PDF with these lines on each page."""
    kids = " ".join(f"{4 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for lines in pages:
        stream = "BT /F 10 Tf 14 TL 50 750 Td " + " ".join(f"({x}) Tj T*" for x in lines) + " ET"
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] "
            f"/Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    content, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, one in enumerate(objects, start=1):
        table += f"{len(content):010} 00000 n \n"
        content += f"{number} 0 obj\n{one}\nendobj\n"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >>"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock * locked} >>\n"
    return f"{content}{table}{trailer}startxref\n{len(content)}\n%%EOF\n".encode()


def saved(document):
    document.save(content := io.BytesIO())
    return content.getvalue()


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()
