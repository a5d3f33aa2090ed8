"""Results as Markdown."""

from benchmarks import machine
from benchmarks.engines import ENGINES, REFERENCE
from benchmarks.measure import Result
from benchmarks.workloads import Workload

ABSENT = "n/a"


def heading(threads: int, rounds: int) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in machine.library_versions().items())
    return (
        f"## {machine.processor_name()}, {machine.instruction_set() or 'no AVX2'}\n\n"
        f"{versions}.\n"
        f"Threads: {threads}. Rounds: {rounds}. Speeds are medians, text in to text out.\n"
    )


def table(workload: Workload, count: int, results: dict[str, Result]) -> str:
    columns = {
        "Engine": "---",
        "Inputs/s": "--:",
        "Range": "--:",
        f"Against {ENGINES[REFERENCE].title}": "--:",
        f"Against {ENGINES[workload.peer].title}": "--:",
        workload.metric.name: "--:",
        "Same as transformers": "--:",
        "Peak memory, MiB": "--:",
        "Setting": "---",
    }
    rows = [list(columns), list(columns.values())]
    for name, result in results.items():
        same = result.percent_same_as_reference
        rows.append(
            [
                ENGINES[name].title,
                f"{result.inputs_per_second:.1f}",
                f"{min(result.rounds):.1f} to {max(result.rounds):.1f}",
                _ratio(result, results.get(REFERENCE)),
                _ratio(result, results.get(workload.peer)),
                f"{result.quality:.1f}",
                ABSENT if same is None else f"{same:.1f}%",
                f"{result.peak_memory / 2**20:,.0f}",
                result.setting,
            ]
        )
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"### {workload.name}\n\n{_caption(workload, count)}\n\n{lines}"


def _caption(workload: Workload, count: int) -> str:
    parts = [f"{count} inputs {'in bulk' if workload.bulk else 'one at a time'}"]
    search = workload.search
    if search.max_new_tokens:
        parts.append(f"{search.beams} beams" if search.beams > 1 else "greedy")
        parts.append(f"at most {search.max_new_tokens} new tokens")
    return f"{workload.title}, `{workload.model}`: {', '.join(parts)}."


def _ratio(result: Result, other: Result | None) -> str:
    return f"{result.inputs_per_second / other.inputs_per_second:.2f}x" if other else ABSENT
