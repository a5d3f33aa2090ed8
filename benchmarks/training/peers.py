"""The usual ways to do what `crosshead train` does. Each returns a dictionary of figures."""

import csv
import math
import random
import tempfile
import time
from pathlib import Path

from ..data import read_lines

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WARM_STEPS, TIMED_STEPS = 8, 40


def read_banking(folder: Path, split: str) -> tuple[list[str], list[str]]:
    with (folder / "banking77" / f"{split}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["category"] for row in rows]


def multi30k_file(folder: Path, split: str, language: str) -> Path:
    return folder / "multi30k" / "tok" / f"{split}.lc.norm.tok.{language}"


def pace(marks: list[tuple[float, int]]) -> float:
    """Per second, from each step's starting time and size, leaving out the first steps."""
    marks = marks[WARM_STEPS:]
    return sum(size for _, size in marks[:-1]) / (marks[-1][0] - marks[0][0])


def frozen(folder: Path) -> dict[str, float]:
    """transformers, on batches of 32 sorted by length, and then scikit-learn."""
    import torch
    from sklearn.linear_model import LogisticRegression
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)

    @torch.inference_mode()
    def embed(texts: list[str]):
        lengths = [len(ids) for ids in tokenizer(texts)["input_ids"]]
        vectors = torch.empty(len(texts), model.config.hidden_size)
        for rows in torch.tensor(lengths).argsort().split(32):
            batch = tokenizer([texts[row] for row in rows], padding=True, return_tensors="pt")
            real = batch["attention_mask"][..., None]
            vectors[rows] = (model(**batch).last_hidden_state * real).sum(1) / real.sum(1)
        return vectors.numpy()

    (texts, labels), (tests, answers) = (read_banking(folder, one) for one in ("train", "test"))
    head = LogisticRegression(max_iter=1000).fit(embed(texts), labels)
    return {"accuracy": 100 * head.score(embed(tests), answers)}


def trainer(folder: Path, grouped: bool = False) -> dict[str, float]:
    import transformers

    texts, labels = read_banking(folder, "train")
    names = sorted(set(labels))
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=77)
    rows = [
        {**tokenizer(text), "label": names.index(label)}
        for text, label in zip(texts, labels, strict=True)
    ]
    marks = []
    model.register_forward_pre_hook(lambda *_: marks.append((time.perf_counter(), 32)))
    with tempfile.TemporaryDirectory() as out:
        arguments = transformers.TrainingArguments(
            out,
            per_device_train_batch_size=32,
            # Grouping sorts each run of 50 batches by length, so one whole run is timed.
            max_steps=WARM_STEPS + (51 if grouped else TIMED_STEPS),
            train_sampling_strategy="group_by_length" if grouped else "random",
            save_strategy="no",
            report_to=[],
            use_cpu=True,
            disable_tqdm=True,
        )
        transformers.Trainer(
            model, arguments, train_dataset=rows, processing_class=tokenizer
        ).train()
    return {"pace": pace(marks)}


def grouped_trainer(folder: Path) -> dict[str, float]:
    return trainer(folder, grouped=True)


def plain_loop(folder: Path) -> dict[str, float]:
    """`torch.nn.Transformer` at the size of `--scratch tiny`, on the same vocabulary."""
    import torch
    from torch import nn
    from torch.nn.utils.rnn import pad_sequence

    from crosshead.nn.positions import sinusoids
    from crosshead.runtime.memory import reusing_memory
    from crosshead.training.initial_model.vocabulary import PAD, learn_vocabulary

    sides = [read_lines(multi30k_file(folder, "train", language)) for language in ("en", "de")]
    tokenizer = learn_vocabulary([*sides[0], *sides[1]], 6000, "encoder-decoder", 512)
    pairs = [[tokenizer.encode(text).ids for text in pair] for pair in zip(*sides, strict=True)]
    batches, tokens = [[]], 0
    for pair in sorted(pairs, key=lambda pair: (len(pair[1]), len(pair[0]))):
        if tokens >= 1500:
            batches, tokens = [*batches, []], 0
        batches[-1].append(pair)
        tokens += len(pair[1])
    random.Random(0).shuffle(batches)

    table, places = nn.Embedding(6000, 128), sinusoids(512, 128)
    nn.init.normal_(table.weight, std=128**-0.5)
    model = nn.Transformer(128, 4, 4, 4, 256, dropout=0.15, batch_first=True, norm_first=True)
    for module in model.modules():  # dropout on embeddings and residuals only
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0.0
        elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            module.dropout = nn.Identity()
    weights = [table.weight, *model.parameters()]
    optimiser = torch.optim.AdamW(weights, 1e-4, (0.9, 0.98), weight_decay=0.05, fused=True)

    def embed(ids):
        return nn.functional.dropout(table(ids) * math.sqrt(128) + places[: ids.shape[1]], 0.15)

    marks = []
    with reusing_memory():
        for batch in batches[: WARM_STEPS + TIMED_STEPS]:
            marks.append((time.perf_counter(), sum(len(target) for _, target in batch)))
            source, target = (
                pad_sequence(list(map(torch.tensor, side)), True, PAD)
                for side in zip(*batch, strict=True)
            )
            hidden = model(
                embed(source),
                embed(nn.functional.pad(target[:, :-1], (1, 0), value=PAD)),
                tgt_mask=model.generate_square_subsequent_mask(target.shape[1]),
                src_key_padding_mask=source == PAD,
                memory_key_padding_mask=source == PAD,
                tgt_is_causal=True,
            )
            logits = hidden.flatten(0, 1) @ table.weight.T
            nn.functional.cross_entropy(
                logits, target.flatten(), ignore_index=PAD, label_smoothing=0.1
            ).backward()
            nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
    return {"pace": pace(marks)}
