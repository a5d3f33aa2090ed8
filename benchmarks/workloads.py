"""What is timed. Another model or data set for a task that the engines know is one more entry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.data import read_multi30k, read_sst2


@dataclass(frozen=True)
class Metric:
    name: str
    score: Callable[[list[str], list[str]], float]  # of outputs against references


@dataclass(frozen=True)
class Search:
    """Every engine ends beam search as soon as `beams` hypotheses have finished."""

    beams: int = 1
    max_new_tokens: int = 0  # stays 0 in a task that generates nothing
    length_penalty: float = 1.0


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    task: str
    model: str
    peer: str  # the dedicated engine to beat
    read: Callable[[Path], tuple[list[str], list[str]]]  # inputs and references
    metric: Metric
    count: int  # the first so many inputs are timed; the next warm up and calibrate
    bulk: bool = True  # otherwise one call per input
    search: Search = Search()
    target: str | None = None  # Crosshead is told the language, and finds the prefix itself
    prefix: str = ""


def bleu(outputs: list[str], references: list[str]) -> float:
    import sacrebleu  # here, or it would count towards every worker's memory

    return sacrebleu.corpus_bleu(outputs, [references]).score


def percent_equal(outputs: list[str], references: list[str]) -> float:
    pairs = zip(outputs, references, strict=True)
    return 100 * sum(output == reference for output, reference in pairs) / len(outputs)


_TRANSLATE = Workload(
    name="translate-bulk",
    title="English to German on Multi30k test 2016",
    task="translate",
    model="google-t5/t5-small",
    peer="ctranslate2",
    read=read_multi30k,
    metric=Metric("BLEU", bleu),
    count=256,
    search=Search(max_new_tokens=128),
    target="de",
    prefix="translate English to German: ",
)
_CLASSIFY = Workload(
    name="classify-bulk",
    title="Sentiment on SST-2 dev",
    task="classify",
    model="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    peer="onnxruntime",
    read=read_sst2,
    metric=Metric("Accuracy, %", percent_equal),
    count=256,
)

WORKLOADS = {
    workload.name: workload
    for workload in (
        _TRANSLATE,
        replace(_TRANSLATE, name="translate-single", count=40, bulk=False),
        replace(
            _TRANSLATE,
            name="translate-beams",
            count=128,
            search=Search(beams=4, max_new_tokens=128),
        ),
        _CLASSIFY,
        replace(_CLASSIFY, name="classify-single", count=40, bulk=False),
    )
}
