"""Streamed chat: against the library in bulk, and against llama.cpp's server.

python -m benchmarks.server.chat DATA_FOLDER [--llama-server PROGRAM --gguf Q8_0_FILE]
"""

import argparse
import asyncio
import json
import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import crosshead
from benchmarks.data import read_multi30k
from benchmarks.machine import processor_name, resident_memory
from benchmarks.server.processes import serving

MODEL, THREADS = "HuggingFaceTB/SmolLM2-360M-Instruct", 2
CLIENTS, REQUESTS, NEW_TOKENS, ROUNDS = 16, 48, 64, 3
ALONE, LONG_SENTENCES = 5, 35  # requests of one client in a round; sentences of a long prompt
OVERLOAD, OVERLOAD_SECONDS = 10, 90


class Outcome(NamedTuple):
    status: int
    first_seconds: float = 0.0
    tokens: int = 0


async def ask(port: int, prompt: str, new_tokens: int = NEW_TOKENS) -> Outcome:
    body = {"messages": [{"role": "user", "content": prompt}], "max_tokens": new_tokens}
    body |= {"temperature": 0, "stream": True, "stream_options": {"include_usage": True}}
    content, began = json.dumps(body).encode(), time.perf_counter()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
    writer.write(head.encode() + content)
    try:
        if (status := int((await reader.readline()).split()[1])) != 200:
            return Outcome(status)
        async for line in reader:
            if re.search(rb'"content": ?"[^"]', line):
                break
        first, rest = time.perf_counter() - began, await reader.read()
        return Outcome(status, first, int(re.search(rb'"completion_tokens": ?(\d+)', rest)[1]))
    finally:
        writer.close()


async def in_turn(port: int, prompts: list[str], clients: int, *length: int) -> list[Outcome]:
    waiting = iter(prompts)

    async def client() -> list[Outcome]:
        return [await ask(port, prompt, *length) for prompt in waiting]

    return [one for own in await asyncio.gather(*(client() for _ in range(clients))) for one in own]


async def overload(port: int, process: int, prompts: Iterator[str], rate: float) -> None:
    """Requests go out on time, answered or not."""
    began, requests, memory = time.perf_counter(), [], {}
    while (elapsed := time.perf_counter() - began) < OVERLOAD_SECONDS:
        memory.setdefault(int(elapsed // 10), resident_memory(process) >> 20)
        requests.append(asyncio.create_task(ask(port, next(prompts))))
        await asyncio.sleep(max(len(requests) / rate - elapsed, 0))
    outcomes = await asyncio.gather(*requests, return_exceptions=True)
    print(dict(Counter(getattr(one, "status", type(one).__name__) for one in outcomes)))
    print("MiB every 10 s:", *memory.values(), "and then", resident_memory(process) >> 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--llama-server")
    parser.add_argument("--gguf")
    parser.add_argument("--no-overload", action="store_true")
    given = parser.parse_args()
    # No prompt comes twice, since both servers remember them.
    sentences = iter(dict.fromkeys(read_multi30k(given.folder, "train")[0]))
    stories = (f"Write a story that begins: {one}" for one in sentences)
    chat, figures = crosshead.load(MODEL, threads=THREADS), defaultdict(list)
    options = "--port", "{port}", "--threads", str(THREADS)
    with ExitStack() as stack:
        ours = sys.executable, "-m", "crosshead", "serve", "--model", MODEL, *options
        port, process = stack.enter_context(serving(*ours))
        ports = {"Crosshead": port}
        if given.llama_server:
            slots = "--parallel", str(CLIENTS), "--ctx-size", str(1024 * CLIENTS)
            theirs = serving(given.llama_server, "--model", given.gguf, *options, *slots)
            ports["llama.cpp"] = stack.enter_context(theirs)[0]
        chat(next(stories), max_new_tokens=4)
        for own in ports.values():
            asyncio.run(in_turn(own, list(islice(stories, CLIENTS)), CLIENTS, 4))

        for _ in range(ROUNDS):
            prompts, short = list(islice(stories, REQUESTS)), list(islice(stories, ALONE))
            long = [" ".join(islice(sentences, LONG_SENTENCES)) for _ in range(2)]
            for name, own in reversed(ports.items()):
                time.sleep(0.3)  # for the last one's threads to stop spinning
                began, outcomes = time.perf_counter(), asyncio.run(in_turn(own, prompts, CLIENTS))
                tokens = sum(one.tokens for one in outcomes)
                figures[name, "tokens/s"].append(tokens / (time.perf_counter() - began))
                cases = {"short": short, "long": long}
                timed = {case: asyncio.run(in_turn(own, one, 1, 4)) for case, one in cases.items()}
                for case, each in (timed | {f"{CLIENTS} clients": outcomes}).items():
                    figures[name, f"first token, {case}, ms"] += (
                        1e3 * x.first_seconds for x in each
                    )
            for size in (CLIENTS, REQUESTS):  # in int8 it writes the very tokens that were served
                began = time.perf_counter()
                for start in range(0, REQUESTS, size):
                    chat(prompts[start : start + size], max_new_tokens=NEW_TOKENS, temperature=0)
                speed = tokens / (time.perf_counter() - began)
                figures[f"The library, {size} a call", "tokens/s"].append(speed)

        print(f"{processor_name()}, {THREADS} threads, median of {ROUNDS}")
        print(f"A long prompt has about {len(chat.tokenize(long[0]).ids)} tokens.")
        for (name, figure), each in figures.items():
            print(f"{name}, {figure}: {median(each):.0f}, from {min(each):.0f} to {max(each):.0f}")
        if not given.no_overload:
            rate = OVERLOAD * median(figures["Crosshead", "tokens/s"]) * REQUESTS / tokens
            print(f"At {rate:.0f} requests a second:")
            asyncio.run(overload(port, process, stories, rate))


if __name__ == "__main__":
    main()
