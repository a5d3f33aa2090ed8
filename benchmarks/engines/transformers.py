"""transformers on PyTorch: the reference for answers."""

from typing import Any

import torch
import transformers

from benchmarks.engines import Runner, Setting, in_sorted_batches
from benchmarks.engines.readers import FINISH
from benchmarks.workloads import Search, Workload

transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()

MODELS = {
    "classify": "AutoModelForSequenceClassification",
    "tag": "AutoModelForTokenClassification",
    "embed": "AutoModel",
    "translate": "AutoModelForSeq2SeqLM",
    "summarize": "AutoModelForSeq2SeqLM",
    "generate": "AutoModelForCausalLM",
    "chat": "AutoModelForCausalLM",
}


def load_model(workload: Workload, **options: Any) -> Any:
    return getattr(transformers, MODELS[workload.task]).from_pretrained(workload.model, **options)


def load(workload: Workload, setting: Setting) -> Runner:
    torch.set_num_threads(setting.threads)
    model = load_model(workload, dtype=setting.precision)
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.model)
    continues = workload.task in ("generate", "chat")
    if continues:
        tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"

    def run_batch(rows: list[list[int]]) -> Any:
        batch = tokenizer.pad({"input_ids": rows}, return_tensors="pt")
        if workload.task in FINISH:
            return model(**batch)[0].numpy()
        written = model.generate(**batch, **_options(workload.search))
        return tokenizer.batch_decode(
            written[:, batch.input_ids.shape[1] if continues else 0 :],
            skip_special_tokens=True,
            clean_up_tokenization_spaces=False,
        )

    @torch.inference_mode()
    def run(texts: list[str]) -> list[Any]:
        prompts = [workload.prefix + text for text in texts]
        if workload.task == "chat":
            system = {"role": "system", "content": workload.system}
            chats = [[system, {"role": "user", "content": text}] for text in texts]
            prompts = tokenizer.apply_chat_template(
                chats, tokenize=False, add_generation_prompt=True
            )
        encoded = tokenizer(prompts, truncation=True, max_length=workload.limit)
        outputs = in_sorted_batches(run_batch, encoded.input_ids, setting.batch_size)
        if finish := FINISH.get(workload.task):
            each = zip(outputs, texts, encoded.encodings, strict=True)
            return [finish(*one, model.config.id2label) for one in each]
        return outputs

    return Runner(run, f"batch {setting.batch_size}")


def _options(search: Search) -> dict[str, Any]:
    options = {
        "do_sample": False,
        "num_beams": search.beams,
        "max_new_tokens": search.max_new_tokens,
        "min_new_tokens": search.min_new_tokens or None,
        "no_repeat_ngram_size": search.no_repeat_ngram_size,
    }
    beams = {"early_stopping": True, "length_penalty": search.length_penalty}
    return options | (beams if search.beams > 1 else {})
