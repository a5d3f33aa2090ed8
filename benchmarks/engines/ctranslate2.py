"""CTranslate2, with the bare tokenizer so that neither PyTorch nor transformers is loaded."""

import ctranslate2
from tokenizers import Tokenizer

from benchmarks.cache import converted_folder
from benchmarks.engines import Runner, Setting
from benchmarks.workloads import Workload


def load_translator(workload: Workload, setting: Setting) -> Runner:
    folder = converted_folder(workload)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    inter_threads = setting.parallel_batches
    intra_threads = setting.threads // inter_threads
    translator = ctranslate2.Translator(
        str(folder),
        compute_type=setting.precision,
        inter_threads=inter_threads,
        intra_threads=intra_threads,
    )

    def run(texts: list[str]) -> list[str]:
        encodings = tokenizer.encode_batch([workload.prefix + text for text in texts])
        results = translator.translate_batch(
            [encoding.tokens for encoding in encodings],
            max_batch_size=setting.batch_size,  # it sorts by length before it splits
            beam_size=workload.search.beams,
            patience=1,  # its name for early stopping
            length_penalty=workload.search.length_penalty,
            min_decoding_length=0,
            max_decoding_length=workload.search.max_new_tokens,
        )
        # The model's vocabulary is padded with tokens that the tokenizer does not know.
        rows = [map(tokenizer.token_to_id, result.hypotheses[0]) for result in results]
        return tokenizer.decode_batch(
            [[token for token in row if token is not None] for row in rows]
        )

    threads = f"inter_threads {inter_threads}, intra_threads {intra_threads}"
    return Runner(run, f"batch {setting.batch_size}, {threads}")


LOADERS = {"translate": load_translator}
