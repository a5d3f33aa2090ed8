from crosshead.documents.formats import PDF, read_paragraphs

from .fakes import pdf

PAGES = [
    [
        "Opening hours",
        "The shop on the corner of the market will stay closed until fur-",
        "ther notice, because the roof has to be mended by a firm from",
        "London. We are sorry.",
        "Customers who have ordered bread may collect it from our other",
    ],
    ["shop, which is open as usual.", "- bread", "- cakes"],
    ["Thank you."],
]


def test_wrapped_lines_are_joined_across_pages_and_running_lines_dropped(tmp_path, caplog):
    pages = [["The Bakery", *lines, f"Page {at} of 4"] for at, lines in enumerate(PAGES, start=1)]
    (tmp_path / "a.pdf").write_bytes(pdf(*pages, []))
    assert read_paragraphs(tmp_path / "a.pdf", PDF) == [
        ("Opening hours", "page 1"),
        (
            "The shop on the corner of the market will stay closed until further notice, because "
            "the roof has to be mended by a firm from London. We are sorry.",
            "page 1",
        ),
        (
            "Customers who have ordered bread may collect it from our other shop, which is open "
            "as usual.",
            "page 1",
        ),
        ("- bread", "page 2"),
        ("- cakes", "page 2"),
        ("Thank you.", "page 3"),
    ]
    assert "may be scans: 4." in caplog.text


def test_lines_that_differ_in_other_numbers_than_the_pages_are_data(tmp_path):
    totals = {1000: 120, 1001: 950, 1002: 47}
    pages = [[f"Invoice {key}", "For bread.", f"Total due: {totals[key]}"] for key in totals]
    footed = [[*lines, f"Report 2024, page {at} of 3"] for at, lines in enumerate(pages, start=1)]
    for given in (pages, footed):
        (tmp_path / "a.pdf").write_bytes(pdf(*given))
        read = [one.text for one in read_paragraphs(tmp_path / "a.pdf", PDF)]
        assert read == [line for lines in pages for line in lines]
