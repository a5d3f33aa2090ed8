"""Time Crosshead against transformers and the dedicated engines, and print Markdown tables.

Only ratios within one run mean much, and only on a machine that is otherwise idle.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks import machine
from benchmarks.chart import chart
from benchmarks.engines import ENGINES, engines_for
from benchmarks.measure import Sample, measure
from benchmarks.report import report
from benchmarks.worker import WorkerError
from benchmarks.workloads import WORKLOADS, Workload


def main() -> None:
    arguments = _parse_arguments()
    # Read first, so that a missing file stops the run now and not minutes into it.
    samples = {
        name: _sample(WORKLOADS[name], arguments.data, arguments.limit) for name in arguments.only
    }
    record: dict[str, Any] = {
        "processor": machine.processor_name(),
        "instruction_set": machine.instruction_set(),
        "versions": machine.library_versions(),
        "threads": arguments.threads,
        "rounds": arguments.rounds,
        "workloads": {},
    }
    _save(record, arguments)
    for name, sample in samples.items():
        workload = WORKLOADS[name]
        engines = [engine for engine in engines_for(workload) if engine in arguments.engines]
        if not engines:
            print(f"{name}: skipped, as none of the chosen engines runs it", file=sys.stderr)
            continue
        results = measure(workload, sample, engines, arguments.rounds, arguments.threads)
        record["workloads"][name] = {engine: asdict(one) for engine, one in results.items()}
        _save(record, arguments)
    print(report(record))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "data", type=Path, metavar="DATA_FOLDER", help="holds multi30k/, sst2/ and wmt14/"
    )
    for option, names in (("--only", list(WORKLOADS)), ("--engines", list(ENGINES))):
        listing = f"any of {', '.join(names)} (default: all)"
        parser.add_argument(
            option, nargs="+", choices=names, default=names, metavar="NAME", help=listing
        )
    parser.add_argument("--rounds", type=positive_integer, default=3, help="default: 3")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: 2")
    parser.add_argument(
        "--limit", type=positive_integer, metavar="N", help="time at most N inputs, as a quick try"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios here, as SVG")
    return parser.parse_args()


def positive_integer(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def _sample(workload: Workload, folder: Path, limit: int | None) -> Sample:
    texts, references = workload.read(folder)
    count = min(workload.count, limit or workload.count)
    if len(texts) < 2 * count:
        sys.exit(f"{workload.name} needs {2 * count} inputs, but its data has {len(texts)}")
    return Sample(texts[:count], references[:count], spare=texts[count : 2 * count], folder=folder)


def _save(record: dict[str, Any], arguments: argparse.Namespace) -> None:
    if arguments.json:
        arguments.json.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    if arguments.chart:
        arguments.chart.write_text(chart(record), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (OSError, WorkerError, subprocess.CalledProcessError) as error:
        sys.exit(f"The benchmark failed: {error}")
