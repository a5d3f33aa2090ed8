"""`crosshead search`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import crosshead

from ..data.output import table_output
from ..data.table import Row, Table
from ..data.writers import to_json
from ..declarations.declaration import one_line
from ..declarations.search import SearchOptions
from .flags import with_flags


@with_flags(SearchOptions, without=["pair_column"])
def search(
    query: Annotated[str, Argument(metavar="QUERY", help="A question, or a few words.")],
    input: Annotated[Path, Option(help="Text, a table, a document, or a folder of documents.")],
    output: Annotated[Path | None, Option(help="A table to write the hits to.")] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines, one per hit.")] = False,
    **options: Any,
) -> None:
    """Find the passages of a file or a folder that best answer a query."""
    with table_output(output, "search", [input]) if output else nullcontext() as write:
        hits = crosshead.search(query, input, **options)
        if write:
            rows = [Row(rank, {"rank": rank}) for rank in range(1, len(hits) + 1)]
            table = Table(input, "hits", ["rank"], iter(rows), "hit", added_prefix="")
            each = ((row, vars(hit), False) for row, hit in zip(rows, hits, strict=True))
            write(table, each, lambda fields: ())
    for hit in hits if as_json or not output else ():
        plain = f"{hit.score:.4f}\t{hit.source}, {hit.place}\t{one_line(hit.text)}"
        print(to_json(vars(hit)) if as_json else plain)
