"""What is timed. Another model or data set for a task that the engines know is one more entry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import data, metrics
from benchmarks.metrics import Metric


@dataclass(frozen=True)
class Search:
    """Every engine ends beam search as soon as `beams` hypotheses have finished."""

    beams: int = 1
    max_new_tokens: int = 0  # stays 0 in a task that generates nothing
    min_new_tokens: int = 0
    length_penalty: float = 1.0
    no_repeat_ngram_size: int = 0


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    task: str
    model: str
    peer: str  # the dedicated engine to beat
    read: Callable[[Path], tuple[list[str], list[str]]]  # inputs, and references if there are any
    count: int  # the first so many inputs are timed; the next warm up and calibrate
    likeness: Metric = metrics.SAME_TEXT  # to transformers' outputs
    quality: Metric | None = None  # against the references
    bulk: bool = True  # otherwise one call per input
    # Whether float32 is a contender. If not, transformers runs once, for its answers and memory.
    times_float32: bool = False
    search: Search = Search()
    target: str | None = None  # Crosshead is told the language, and finds the prefix itself
    prefix: str = ""
    limit: int = 512  # the most tokens that the model reads


_TRANSLATE = Workload(
    name="translate-bulk",
    title="t5-small, Multi30k, greedy",
    task="translate",
    model="google-t5/t5-small",
    peer="ctranslate2",
    read=data.read_multi30k,
    count=256,
    quality=metrics.BLEU,
    times_float32=True,
    search=Search(max_new_tokens=128),
    target="de",
    prefix="translate English to German: ",
)
_CLASSIFY = Workload(
    name="classify-bulk",
    title="DistilBERT, SST-2",
    task="classify",
    model="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    peer="onnxruntime",
    read=data.read_sst2,
    count=256,
    quality=metrics.ACCURACY,
    times_float32=True,
)

WORKLOADS = {
    workload.name: workload
    for workload in (
        _TRANSLATE,
        replace(
            _TRANSLATE,
            name="translate-single",
            title="t5-small, one at a time",
            count=40,
            bulk=False,
        ),
        replace(
            _TRANSLATE,
            name="translate-beams",
            title="t5-small, 4 beams",
            count=128,
            search=Search(beams=4, max_new_tokens=128),
        ),
        _CLASSIFY,
        replace(
            _CLASSIFY,
            name="classify-single",
            title="DistilBERT, one at a time",
            count=40,
            bulk=False,
        ),
        replace(
            _TRANSLATE,
            name="translate-news",
            title="t5-small, WMT14 news",
            read=data.read_wmt14,
            count=128,
            times_float32=False,
        ),
        Workload(
            name="generate",
            title="distilgpt2, generating",
            task="generate",
            model="distilbert/distilgpt2",
            peer="ctranslate2",
            read=data.read_prompts,
            count=64,
            search=Search(max_new_tokens=32, min_new_tokens=32),
        ),
        Workload(
            name="summarize",
            title="bart-large-cnn, summarising",
            task="summarize",
            model="facebook/bart-large-cnn",
            peer="ctranslate2",
            read=data.read_documents,
            count=4,
            likeness=metrics.ROUGE_L,
            search=Search(4, 142, 56, length_penalty=2.0, no_repeat_ngram_size=3),
            limit=1024,
        ),
        Workload(
            name="tag",
            title="bert-base-NER, long texts",
            task="tag",
            model="dslim/bert-base-NER",
            peer="onnxruntime",
            read=data.read_documents,
            count=16,
            likeness=metrics.SPAN_F1,
        ),
        Workload(
            name="embed",
            title="MiniLM, long texts",
            task="embed",
            model="sentence-transformers/all-MiniLM-L6-v2",
            peer="onnxruntime",
            read=data.read_documents,
            count=64,
            likeness=metrics.COSINE,
            limit=256,
        ),
    )
}
