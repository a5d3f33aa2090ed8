"""What is timed. Another model or data set for a task that the engines know is one more entry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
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
    peers: tuple[str, ...]  # the dedicated engines, of which the fastest is to be beaten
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
    precision: str = "int8"  # ours; llama.cpp takes Q8_0 or Q4_0 to match
    drafts: bool = False  # whether an engine may guess tokens from what went before
    system: str = ""  # of a chat


_TRANSLATE = Workload(
    name="translate-bulk",
    title="t5-small, Multi30k, greedy",
    task="translate",
    model="google-t5/t5-small",
    peers=("ctranslate2",),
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
    peers=("onnxruntime", "openvino"),
    read=data.read_sst2,
    count=256,
    quality=metrics.ACCURACY,
    times_float32=True,
)
_WRITE = Workload(
    name="decoder-single",
    title="SmolLM2-360M, one stream",
    task="generate",
    model=data.DECODER,
    peers=("llama.cpp",),
    read=data.read_prompts,
    count=2,
    likeness=metrics.ROUGE_L,
    bulk=False,
    search=Search(max_new_tokens=96, min_new_tokens=96),
    limit=1024,
)

WORKLOADS = {
    workload.name: workload
    for workload in (
        replace(
            _WRITE,
            name="decoder-prompt",
            title="SmolLM2-360M, a prompt of 512",
            read=partial(data.read_passages, model=data.DECODER, tokens=512),
            likeness=metrics.SAME_TEXT,
            search=Search(max_new_tokens=1, min_new_tokens=1),
        ),
        _WRITE,
        replace(
            _WRITE,
            name="decoder-streams",
            title="SmolLM2-360M, 16 streams",
            count=16,
            bulk=True,
            search=Search(max_new_tokens=48, min_new_tokens=48),
        ),
        replace(_WRITE, name="decoder-int4", title="SmolLM2-360M, 4 bits", precision="int4"),
        replace(
            _WRITE,
            name="decoder-correct",
            title="SmolLM2-360M, correcting",
            task="chat",
            read=data.read_misspelt,
            count=3,
            drafts=True,
            system="You are a careful proofreader.",
        ),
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
            _CLASSIFY,
            name="classify-news",
            title="DistilBERT, WMT14 news",
            read=data.read_wmt14,
            quality=None,
            times_float32=False,
        ),
        Workload(
            name="encoder-long",
            title="ModernBERT, 2,048 tokens",
            task="embed",
            model=data.LONG_ENCODER,
            peers=("onnxruntime", "openvino"),
            read=partial(data.read_passages, model=data.LONG_ENCODER, tokens=2046),
            count=2,
            likeness=metrics.COSINE,
            limit=2048,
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
            peers=("ctranslate2",),
            read=data.read_prompts,
            count=64,
            search=Search(max_new_tokens=32, min_new_tokens=32),
        ),
        Workload(
            name="summarize",
            title="bart-large-cnn, summarising",
            task="summarize",
            model="facebook/bart-large-cnn",
            peers=("ctranslate2",),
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
            peers=("onnxruntime",),
            read=data.read_documents,
            count=16,
            likeness=metrics.SPAN_F1,
        ),
        Workload(
            name="embed",
            title="MiniLM, long texts",
            task="embed",
            model="sentence-transformers/all-MiniLM-L6-v2",
            peers=("onnxruntime",),
            read=data.read_documents,
            count=64,
            likeness=metrics.COSINE,
            limit=256,
        ),
    )
}
