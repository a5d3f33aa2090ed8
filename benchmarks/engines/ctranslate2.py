"""CTranslate2, with the bare tokenizer so that neither PyTorch nor transformers is loaded."""

import ctranslate2

from benchmarks.cache import bare_tokenizer, converted_folder
from benchmarks.engines import Runner, Setting
from benchmarks.workloads import Workload


def load(workload: Workload, setting: Setting) -> Runner:
    tokenizer, search = bare_tokenizer(workload, "ctranslate2"), workload.search
    inter_threads = setting.parallel_batches
    intra_threads = setting.threads // inter_threads
    continues = workload.task == "generate"
    model = (ctranslate2.Generator if continues else ctranslate2.Translator)(
        str(converted_folder(workload, "ctranslate2")),
        compute_type=setting.precision,
        inter_threads=inter_threads,
        intra_threads=intra_threads,
    )
    options = {
        "max_batch_size": setting.batch_size,  # it sorts by length before it splits
        "beam_size": search.beams,
        "patience": 1,  # its name for early stopping
        "length_penalty": search.length_penalty,
        "no_repeat_ngram_size": search.no_repeat_ngram_size,
    }

    def write(rows: list[list[str]]) -> list[list[str]]:
        least, most = search.min_new_tokens, search.max_new_tokens
        if not continues:
            results = model.translate_batch(
                rows, min_decoding_length=least, max_decoding_length=most, **options
            )
            return [result.hypotheses[0] for result in results]
        results = model.generate_batch(
            rows, min_length=least, max_length=most, include_prompt_in_result=False, **options
        )
        return [result.sequences[0] for result in results]

    def run(texts: list[str]) -> list[str]:
        encodings = tokenizer.encode_batch([workload.prefix + text for text in texts])
        written = write([encoding.tokens for encoding in encodings])
        # The model's vocabulary is padded with tokens that the tokenizer does not know.
        rows = [map(tokenizer.token_to_id, tokens) for tokens in written]
        return tokenizer.decode_batch(
            [[token for token in row if token is not None] for row in rows]
        )

    threads = f"inter_threads {inter_threads}, intra_threads {intra_threads}"
    return Runner(run, f"batch {setting.batch_size}, {threads}")
