"""transformers on PyTorch: the reference for answers."""

from collections.abc import Callable

import torch
import transformers
from transformers import AutoTokenizer, BatchEncoding, PreTrainedTokenizerBase

from benchmarks.engines import Runner, Setting, in_sorted_batches
from benchmarks.workloads import Workload

transformers.logging.disable_progress_bar()


def load_translator(workload: Workload, setting: Setting) -> Runner:
    tokenizer = AutoTokenizer.from_pretrained(workload.model)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        workload.model, dtype=setting.precision
    )
    search = workload.search
    options: dict[str, float] = {"num_beams": search.beams, "max_new_tokens": search.max_new_tokens}
    if search.beams > 1:
        options |= {"early_stopping": True, "length_penalty": search.length_penalty}

    def translate(batch: BatchEncoding) -> list[str]:
        rows = model.generate(**batch, do_sample=False, **options)
        return tokenizer.batch_decode(
            rows, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    return _runner(translate, tokenizer, workload, setting)


def load_classifier(workload: Workload, setting: Setting) -> Runner:
    tokenizer = AutoTokenizer.from_pretrained(workload.model)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        workload.model, dtype=setting.precision
    )

    def classify(batch: BatchEncoding) -> list[str]:
        return [model.config.id2label[best] for best in model(**batch).logits.argmax(-1).tolist()]

    return _runner(classify, tokenizer, workload, setting)


def _runner(
    predict: Callable[[BatchEncoding], list[str]],
    tokenizer: PreTrainedTokenizerBase,
    workload: Workload,
    setting: Setting,
) -> Runner:
    torch.set_num_threads(setting.threads)

    def run_batch(rows: list[list[int]]) -> list[str]:
        return predict(tokenizer.pad({"input_ids": rows}, return_tensors="pt"))

    @torch.inference_mode()
    def run(texts: list[str]) -> list[str]:
        rows = tokenizer([workload.prefix + text for text in texts]).input_ids
        return in_sorted_batches(run_batch, rows, setting.batch_size)

    return Runner(run, f"batch {setting.batch_size}")


LOADERS = {"translate": load_translator, "classify": load_classifier}
