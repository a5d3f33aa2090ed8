"""llama.cpp through its C interface, with its own tokenizer, and all streams in one batch."""

import ctypes
import logging
from collections.abc import Sequence

import llama_cpp as llama
import numpy as np
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

from benchmarks.cache import converted_folder
from benchmarks.engines import Runner, Setting
from benchmarks.workloads import Workload

FORMATS = {"int8": "Q8_0", "int4": "Q4_0"}
CHAT = "<|im_start|>system\n{}<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
STREAM_TOKENS = 256  # of context for each of several streams

Entry = tuple[int, int, int, bool]  # token, position, sequence, and whether its logits are wanted


class Model:
    """A model and one context."""

    def __init__(self, workload: Workload, setting: Setting) -> None:
        logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
        llama.llama_backend_init()
        path = converted_folder(workload, "llama.cpp") / f"{FORMATS[setting.precision]}.gguf"
        model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        streams, options = (
            workload.count if workload.bulk else 1,
            llama.llama_context_default_params(),
        )
        options.n_ctx = streams * STREAM_TOKENS if workload.bulk else workload.limit
        options.n_seq_max, options.flash_attn_type = streams, int("plain" not in setting.variant)
        options.n_threads = options.n_threads_batch = setting.threads
        self.model, self.context = model, llama.llama_init_from_model(model, options)
        self.vocabulary = llama.llama_model_get_vocab(model)
        self.size = llama.llama_vocab_n_tokens(self.vocabulary)
        self.memory = llama.llama_get_memory(self.context)
        self._batch = llama.llama_batch_init(options.n_batch, 0, 1)

    def encode(self, text: str) -> list[int]:
        data = text.encode()
        ids = (llama.llama_token * len(data))()
        return ids[
            : llama.llama_tokenize(self.vocabulary, data, len(data), ids, len(ids), True, True)
        ]

    def decode(self, tokens: list[int]) -> str:
        ids = (llama.llama_token * len(tokens))(*tokens)
        text = ctypes.create_string_buffer(128 * len(tokens))
        size = llama.llama_detokenize(self.vocabulary, ids, len(ids), text, len(text), True, False)
        return text.raw[:size].decode(errors="replace")

    def logits(self, entries: Sequence[Entry]) -> np.ndarray:
        """One row for each entry that wants it, good until the next call."""
        batch = self._batch
        batch.n_tokens = len(entries)
        for at, entry in enumerate(entries):
            batch.token[at], batch.pos[at], batch.seq_id[at][0], batch.logits[at] = entry
            batch.n_seq_id[at] = 1
        if status := llama.llama_decode(self.context, batch):
            raise RuntimeError(f"llama_decode gave {status}")
        shape = sum(wanted for *_, wanted in entries), self.size
        return np.ctypeslib.as_array(llama.llama_get_logits(self.context), shape)


def load(workload: Workload, setting: Setting) -> Runner:
    model, count = Model(workload, setting), workload.search.max_new_tokens
    assert workload.search.min_new_tokens == count, "every stream writes the same number of tokens"
    end = llama.llama_vocab_eos(model.vocabulary)
    drafted = int(setting.variant.partition("lookup")[2] or 0)
    lookup = LlamaPromptLookupDecoding(max_ngram_size=3, num_pred_tokens=drafted)

    def best(entries: Sequence[Entry]) -> list[int]:
        logits = model.logits(entries)
        logits[:, end] = -np.inf
        return logits.argmax(axis=1).tolist()

    def extend_with_draft(row: list[int]) -> None:
        draft = lookup(np.array(row, np.intc)).tolist()
        chosen = best([(x, at, 0, True) for at, x in enumerate([row[-1], *draft], len(row) - 1)])
        right = next((n for n, token in enumerate(draft) if token != chosen[n]), len(draft))
        row += chosen[: right + 1]
        llama.llama_memory_seq_rm(model.memory, 0, len(row) - 1, -1)

    def run(texts: list[str]) -> list[str]:
        llama.llama_memory_clear(model.memory, False)
        chats = workload.task == "chat"
        rows = [model.encode(CHAT.format(workload.system, x) if chats else x) for x in texts]
        starts = list(map(len, rows))
        entries = [
            (token, at, stream, at == len(row) - 1)
            for stream, row in enumerate(rows)
            for at, token in enumerate(row)
        ]
        while len(rows[0]) < starts[0] + count:
            if drafted and len(rows[0]) > starts[0]:
                extend_with_draft(rows[0])
                continue
            for row, token in zip(rows, best(entries), strict=True):
                row.append(token)
            entries = [(row[-1], len(row) - 1, stream, True) for stream, row in enumerate(rows)]
        return [model.decode(row[at : at + count]) for row, at in zip(rows, starts, strict=True)]

    return Runner(run, f"{FORMATS[setting.precision]}, {setting.variant}")
