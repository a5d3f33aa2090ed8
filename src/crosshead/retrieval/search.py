"""`crosshead.search`: the passages of a file or a folder that best answer a query."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import torch

from ..declarations.search import RERANKER, Hit, SearchOptions
from ..declarations.shared import RuntimeOptions
from ..errors import CrossheadError, OptionError, logger
from ..options import File, check_options, documented, options_of, take_options
from ..tasks.classify import Classifier
from ..tasks.loading import load
from ..tasks.nearest import nearest
from ..tasks.retrieval_prompts import retrieval_prompts
from ..text.characters import checked, is_blank
from .passages import cut
from .sources import Stretch, read_stretches
from .vectors import passage_vectors

RERANKED = 30  # passages, or four times as many as are wanted


@documented(SearchOptions)
def search(query: str, input: File, **options: Unpack[SearchOptions]) -> list[Hit]:
    """Find the passages that best answer a query, and return a `Hit` for each, the best first.

    query: A question, or a few words.
    input: Text, a table, a document, or a folder of documents.
    """
    if is_blank(checked(query)):
        raise CrossheadError("The query is empty. Give it some text.")
    if not isinstance(input, str | os.PathLike) or input == "":
        raise CrossheadError(f"input is the path of a file or a folder, not {input!r:.60}.")
    chosen = take_options(SearchOptions, check_options("search", SearchOptions, options))
    if chosen["pair_column"]:
        raise OptionError("search reads one text a row. Leave out {pair_column}.")
    runtime = {name: chosen[name] for name in options_of(RuntimeOptions)}
    stretches = list(read_stretches(Path(input), chosen))
    reranks = chosen["rerank"] or chosen["reranker"]
    reranker = load_reranker(chosen["reranker"] or RERANKER, runtime) if reranks else None

    embedder = load(chosen["model"], "embed", **runtime)
    given = chosen["query_prompt"], chosen["passage_prompt"]
    own = retrieval_prompts(embedder.checkpoint)
    for_query, for_passage = (b if a is None else a for a, b in zip(given, own, strict=True))
    room = embedder.max_tokens - len(embedder.tokenizer.encode(for_passage).ids)
    if room < 2:
        raise OptionError("{passage_prompt} leaves no room for a passage. Shorten it.")
    if not (passages := cut(stretches, embedder.tokenizer, room)):
        raise CrossheadError(f"{input} holds no text to search.")
    asked = embedder(query, prompt=for_query)
    for warning in asked.warnings:
        logger.warning("The query: %s", warning)
    vectors = passage_vectors(embedder, Path(input), [one.text for one in passages], for_passage)

    count = max(4 * chosen["top_k"], RERANKED) if reranker else chosen["top_k"]
    cosines, rows = nearest(torch.tensor([asked.vector]), torch.from_numpy(vectors), count)
    best, scores = [passages[row] for row in rows[0].tolist()], cosines[0].tolist()
    if reranker:
        scores = [result.score for result in reranker([(query, one.text) for one in best])]
    return hits(best, scores)[: chosen["top_k"]]


def load_reranker(name: File, runtime: dict[str, Any]) -> Classifier:
    reranker = load(name, "classify", **runtime)
    if len(getattr(reranker.model, "labels", ())) != 1:
        raise OptionError("{} does not give a pair one score. Choose another {reranker}.", name)
    return reranker


def hits(passages: Sequence[Stretch], scores: Sequence[float]) -> list[Hit]:
    found = (
        Hit(
            text=text,
            score=score,
            source=source,
            place=f"line {place}" if isinstance(place, int) else place,
            start=start,
            end=start + len(text),
        )
        for (text, source, start, place), score in zip(passages, scores, strict=True)
    )
    return sorted(found, key=lambda hit: -hit.score)
