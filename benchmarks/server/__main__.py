"""DistilBERT on SST-2, a text a request: against the library in bulk, and a FastAPI wrapper.

python -m benchmarks.server DATA_FOLDER
"""

import argparse
import asyncio
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles

import crosshead
from benchmarks.data import read_sst2
from benchmarks.machine import processor_name, resident_memory
from benchmarks.server.clients import at_rate, in_turn
from benchmarks.server.processes import serving
from benchmarks.workloads import WORKLOADS

MODEL, THREADS = WORKLOADS["classify-bulk"].model, 2
ROUNDS, OVERLOAD, OVERLOAD_SECONDS = 7, 10, 6
PEER_TEXTS = 128  # it is too slow for all


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    texts = read_sst2(parser.parse_args().folder)[0]
    classify = crosshead.load(MODEL, threads=THREADS)
    options = f"--model={MODEL}", "--port={port}", f"--threads={THREADS}"
    ours = serving(sys.executable, "-m", "crosshead", "serve", *options)
    wrapper = sys.executable, "-m", "benchmarks.server.wrapper", MODEL, "{port}", str(THREADS)
    theirs = serving(*wrapper, ready="/openapi.json")
    with ours as (port, process), theirs as (peer_port, _):
        cases = {
            ("Crosshead", 1): (port, "/", texts[:256]),
            ("Crosshead", 32): (port, "/", texts),
            ("The wrapper", 1): (peer_port, "/serial", texts[: PEER_TEXTS // 2]),
            ("The wrapper", 32): (peer_port, "/serial", texts[:PEER_TEXTS]),
            ("The wrapper, in threads", 32): (peer_port, "/threaded", texts[:PEER_TEXTS]),
        }
        for own_port, path, own in cases.values():
            asyncio.run(in_turn(own_port, path, own[:8], 4))
        bulk, speeds, latencies = [], defaultdict(list), defaultdict(list)
        for _ in range(ROUNDS):
            start = time.perf_counter()
            classify(texts)
            bulk.append(len(texts) / (time.perf_counter() - start))
            for case, (own_port, path, own) in cases.items():
                time.sleep(0.3)  # for the last one's threads to stop spinning
                seconds, each = asyncio.run(in_turn(own_port, path, own, case[1]))
                speeds[case].append(len(own) / seconds)
                latencies[case] += each

        print(f"{processor_name()}, {THREADS} threads, median of {ROUNDS}\n")
        print("| Server | Clients | Texts/s | Median ms | 99th percentile |\n|---|--:|--:|--:|--:|")
        print(f"| The library, in bulk | | {median(bulk):.0f} | | |")
        for case, each in latencies.items():
            middle, slowest = (1000 * one for one in (median(each), quantiles(each, n=100)[-1]))
            figures = (f"{one:.0f}" for one in (median(speeds[case]), middle, slowest))
            print("|", " | ".join([*map(str, case), *figures]), "|")

        rate = OVERLOAD * median(speeds["Crosshead", 32])
        print(f"\nAt {rate:,.0f} requests a second, from {resident_memory(process) >> 20} MiB:")
        for _ in range(ROUNDS):
            start = time.perf_counter()
            outcomes = dict(asyncio.run(at_rate(port, texts, rate, OVERLOAD_SECONDS)))
            seconds = time.perf_counter() - start
            print(f"{outcomes} in {seconds:.1f} s, {resident_memory(process) >> 20} MiB")


if __name__ == "__main__":
    main()
