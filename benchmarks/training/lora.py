"""`train chat --lora` against PEFT: python -m benchmarks.training.lora DATA WORK

Both sides learn from the same conversations, with the same rank, layers and examples in a step.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from ..data import read_lines

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
BATCH, STEPS, UNTIMED, RANK, RATE = 8, 8, 2, 16, 3.6e-4


def conversations(data: Path, count: int) -> list[list[dict[str, str]]]:
    """Requests to translate news, with their replies."""
    sides = (read_lines(data / f"wmt14/newstest2014.{language}") for language in ("de", "en"))
    pairs = random.Random(0).sample(list(zip(*sides, strict=True)), count)
    return [
        [
            {"role": "user", "content": f"Translate into English: {german}"},
            {"role": "assistant", "content": english},
        ]
        for german, english in pairs
    ]


def crosshead_side(chats: list, work: Path, precision: str) -> float:
    """A whole run, from the file to the saved adapter. Its later steps are timed."""
    import crosshead
    from crosshead.checkpoints.checkpoint import Checkpoint
    from crosshead.text.chat_template import ChatTemplate, template_of
    from crosshead.training.optimisation.loop import Loop

    for name, own in (("chats", chats), ("valid-chats", chats[:BATCH])):
        lines = (json.dumps({"messages": one}) for one in own)
        (work / f"{name}.jsonl").write_text("\n".join(lines), encoding="utf-8")
    step, timed = Loop._step, []

    def timed_step(loop: Loop) -> float:
        before, began = loop.state.tokens, time.perf_counter()
        loss = step(loop)
        timed.append((loop.state.tokens - before, time.perf_counter() - began))
        return loss

    Loop._step = timed_step
    tokenizer = Checkpoint(MODEL).tokenizer()
    laid_out = ChatTemplate(template_of(tokenizer), tokenizer)
    tokens = sum(len(side) for chat in chats for side in laid_out.exchange(chat))
    settings = {"epochs": 1, "batch_tokens": tokens // STEPS, "valid": work / "valid-chats.jsonl"}
    settings |= {"model": MODEL, "lora": True, "precision": precision, "overwrite": True}
    training = crosshead.train("chat", work / "chats.jsonl", work / "lora", **settings)
    print("losses", [round(point["valid_loss"], 4) for point in training.history], file=sys.stderr)
    return speed(timed)


def peft_side(chats: list, work: Path, precision: str) -> float:
    """A bare loop in float32, with batches grouped by length so that they hold little padding."""
    import peft
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    base = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    settings = peft.LoraConfig(
        task_type="CAUSAL_LM", r=RANK, lora_alpha=RANK, target_modules="all-linear"
    )
    model = peft.get_peft_model(base, settings).train()
    optimiser = torch.optim.AdamW(
        [one for one in model.parameters() if one.requires_grad], RATE, fused=True
    )

    def ids(chat: list, **more: bool) -> list[int]:
        return tokenizer.apply_chat_template(chat, return_dict=True, **more)["input_ids"]

    rows = [(ids(chat)[:-1], len(ids(chat[:-1], add_generation_prompt=True))) for chat in chats]
    rows.sort(key=lambda row: len(row[0]))
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    timed = []
    for batch in random.Random(0).sample(batches, len(batches)):
        began = time.perf_counter()
        inputs = tokenizer.pad(
            {"input_ids": [own for own, _ in batch]}, padding_side="right", return_tensors="pt"
        )
        labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)
        for row, (_, prompt) in enumerate(batch):
            labels[row, :prompt] = -100
        model(**inputs, labels=labels, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        timed.append((int(inputs["attention_mask"].sum()), time.perf_counter() - began))
    return speed(timed)


def speed(timed: list[tuple[int, float]]) -> float:
    tokens, seconds = map(sum, zip(*timed[UNTIMED:], strict=True))
    return tokens / seconds


def measure(side: str, given: argparse.Namespace) -> tuple[float, float]:
    """Tokens a second and the peak of memory in GB, in a process of its own."""
    command = [sys.executable, "-m", __spec__.name, given.data, given.work, "--side", side]
    with subprocess.Popen(
        [*command, "--precision", given.precision], stdout=subprocess.PIPE
    ) as child:
        printed = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    return float(printed), usage.ru_maxrss * 1024 / 1e9


SIDES = {"crosshead": crosshead_side, "peft": peft_side}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", default="auto", help="of Crosshead's frozen weights")
    parser.add_argument("--side", choices=SIDES, help="run only this one, and print its speed")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    if given.side:
        print(
            SIDES[given.side](conversations(given.data, BATCH * STEPS), given.work, given.precision)
        )
    else:
        rounds = [[measure(side, given) for side in SIDES] for _ in range(given.rounds)]
        for side, own in zip(SIDES, zip(*rounds, strict=True), strict=True):
            speeds, peaks = zip(*own, strict=True)
            print(f"{side}: {median(speeds):.1f} tokens/s, {max(peaks):.2f} GB at most; {speeds}")
