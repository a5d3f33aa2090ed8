"""All that the page says besides the weights, as data: the texts, the tokens and the result."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..declarations.answer import Answer
from ..declarations.tag import Tagging
from ..runtime.int8_primitives import Quantised
from .alignment import later_half
from .attribution import Attribution
from .observation import Observation
from .structure import stacks
from .subject import Run, Subject
from .tokens import Token, Word, source_words, spelled, words

Facts = dict[str, Any]


def facts_of(
    subject: Subject,
    observations: Sequence[Observation],
    written: str,
    method: str,
    marked: Sequence[Attribution],
) -> Facts:
    first = observations[0]
    cross = [one.layer for one in first.attentions if one.kind == "cross"]
    return {
        "title": subject.title,
        "texts": subject.texts or [spelled(first.read)],
        "turns": subject.turns,
        "written": written,
        "given": subject.given,
        "warnings": subject.warnings,
        "int8": any(isinstance(one, Quantised) for one in subject.model.modules()),
        "stacks": stacks(subject.model, first.attentions),
        "result": result_of(subject.result, first.run),
        "attributions": [asdict(one) for one in marked],
        "alignment": {"method": method, "layers": later_half(cross)},
        "runs": [run_facts(subject, one) for one in observations],
    }


def run_facts(subject: Subject, seen: Observation) -> Facts:
    run, axes = seen.run, {}
    for kind in dict.fromkeys(one.kind for one in seen.attentions):
        queries, keys = seen.axes(kind)
        axes[kind] = {
            "queries": axis(queries, run.roles),
            "keys": axis(keys, run.roles, kind == "cross"),
        }
    return {
        "source": subject.spelled(run, seen.read, run.own) if run.own else "",
        "axes": axes,
        "written": axis(seen.written) if run.prompt else None,
        "firstStep": seen.first_step,
        "prediction": seen.prediction,
        "isFramed": seen.is_framed,
        "kept": [
            text
            for name, text in run.kept.items()
            if name != text and any(text in one.text for one in seen.read)
        ],
        "alignments": [
            {**asdict(one), "context": context_of(seen.sources, one.source_index)}
            for one in seen.alignments()
        ],
    }


def context_of(sources: Sequence[Word], at: int) -> str:
    """The next word, where that is needed to tell which of several alike is meant."""
    is_repeated = sum(word.text == sources[at].text for word in sources) > 1
    return sources[at + 1].text if is_repeated and at + 1 < len(sources) else ""


def axis(
    tokens: Sequence[Token], roles: Sequence[str | None] = (), is_source: bool = False
) -> Facts:
    """Tokens, and the words that they make up. Here a special token or a space is a word too."""
    whole = {word.rows[0]: word for word in (source_words if is_source else words)(tokens)}
    grouped = {row for word in whole.values() for row in word.rows}
    # A token that is only a space belongs to the next word, which has not begun yet.
    pieces = {
        row
        for word in whole.values()
        for row in word.rows[1:]
        if any(tokens[at].text.strip() for at in word.rows if at < row)
    }
    roles = [*roles, *["assistant"] * len(tokens)] if roles else []
    return {
        "tokens": [
            {
                "name": token._replace(text=token.piece).name if row in pieces else token.name,
                "id": token.id,
                "piece": row in pieces,
                "special": token.special,
                "role": roles[row] if roles else None,
            }
            for row, token in enumerate(tokens)
        ],
        "words": [
            {"name": Token(0, whole[row].text).name, "rows": whole[row].rows}
            if row in whole
            else {"name": token.name, "rows": [row]}
            for row, token in enumerate(tokens)
            if row in whole or row not in grouped
        ],
    }


def result_of(result: Any, run: Run) -> Facts | None:
    """An answer or the entities, each as a passage to mark, with its tokens' rows."""

    def passage(part: int, start: int, end: int, **more: Any) -> Facts:
        rows = [
            row for row, x in run.places.items() if x[0] == part and x[1] < end and start < x[2]
        ]
        return {"part": part, "start": start, "end": end, "rows": rows, **more}

    if isinstance(result, Answer) and result.candidates:
        found = [] if result.start is None else [passage(1, result.start, result.end or 0)]
        return {"kind": "answer", "answer": result.answer, "score": result.score, "marks": found}
    if isinstance(result, Tagging):
        found = [passage(0, one.start, one.end, label=one.label) for one in result.entities]
        return {"kind": "entities", "marks": found}
    return None


def attributions(subject: Subject, seen: Observation) -> list[Attribution] | None:
    if seen.removals is None:
        return None
    found = []
    for some, rows, effect, score in seen.removals:
        found.append(
            Attribution(subject.spelled(seen.run, seen.read, rows), effect, score, some[0])
        )
    return found
