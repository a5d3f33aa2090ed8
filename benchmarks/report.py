"""A run's record as the Markdown tables of docs/speed.md."""

from typing import Any

from benchmarks.engines import ENGINES, FLOAT32, INT8, LESSER_SETS, REFERENCE
from benchmarks.metrics import Metric
from benchmarks.workloads import WORKLOADS, Workload

Results = dict[str, dict[str, Any]]  # by engine, the fields of a measure.Result


def report(record: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    heading = (
        f"{record['processor']}, {record['instruction_set'] or 'no kernels'}, {record['threads']} "
        f"threads, median of {record['rounds']}. {versions}.\n"
    )
    runs = [(WORKLOADS[name], results) for name, results in record["workloads"].items()]
    parts = (against_peers, memory, in_float32, by_instruction_set, profile, settings)
    tables = ([row for run in runs if (row := part(*run))] for part in parts)
    return "\n".join([heading, *(table(rows) for rows in tables if rows)])


def table(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def ratio(results: Results, ours: str, theirs: str) -> float:
    return results[ours]["inputs_per_second"] / results[theirs]["inputs_per_second"]


def fastest_peer(workload: Workload, results: Results) -> str | None:
    """Of those that ran, if Crosshead ran too."""
    ran = [peer for peer in workload.peers if peer in results and INT8 in results]
    return max(ran, key=lambda peer: results[peer]["inputs_per_second"], default=None)


def against_peers(workload: Workload, results: Results) -> dict[str, str]:
    if not (peer := fastest_peer(workload, results)):
        return {}
    pair = [results[INT8], results[peer]]
    all_three = [*pair, results[REFERENCE]] if REFERENCE in results else pair
    return {
        "Work": workload.title,
        "Peer": ENGINES[peer].title,
        "Inputs/s": " / ".join(f"{one['inputs_per_second']:.3g}" for one in pair),
        "Ratio": f"**{ratio(results, INT8, peer):.2f}×**",
        "Against float32's outputs": scores(workload.likeness, [one["likeness"] for one in pair]),
        "Quality": scores(workload.quality, [one["quality"] for one in all_three]),
        "Peak MiB": " / ".join(f"{one['peak_memory'] / 2**20:,.0f}" for one in all_three),
    }


def by_instruction_set(workload: Workload, results: Results) -> dict[str, str]:
    lesser = [engine for engine in LESSER_SETS if engine in results]
    if not lesser or INT8 not in results:
        return {}
    speeds = {
        results[one]["setting"]: f"{results[one]['inputs_per_second']:.3g}"
        for one in (INT8, *lesser)
    }
    return {"Inputs/s": workload.title} | speeds


def scores(metric: Metric | None, values: list[float | None]) -> str:
    if metric is None or None in values:
        return ""
    figures = " / ".join(f"{value:.{metric.digits}f}" for value in values)
    return f"{figures}{metric.name}" if metric.name[0] == "%" else f"{metric.name} {figures}"


def in_float32(workload: Workload, results: Results) -> dict[str, str]:
    if not {FLOAT32, REFERENCE} <= results.keys():
        return {}
    pair = [results[FLOAT32], results[REFERENCE]]
    return {
        "Work in float32": workload.title,
        "Inputs/s": " / ".join(f"{one['inputs_per_second']:.3g}" for one in pair),
        "Ratio": f"{ratio(results, FLOAT32, REFERENCE):.2f}×",
        "Outputs": scores(workload.likeness, [pair[0]["likeness"]]),
        "Peak MiB": " / ".join(f"{one['peak_memory'] / 2**20:,.0f}" for one in pair),
    }


def profile(workload: Workload, results: Results) -> dict[str, str]:
    if INT8 not in results:
        return {}
    totals = results[INT8]["profile"]
    rate = totals["linear_operations"] / totals["linear_seconds"]
    linear, attention, other = (
        totals[f"{name}_seconds"] / totals["seconds"] for name in ("linear", "attention", "other")
    )
    return {
        "Work": workload.title,
        "Linear kernel, GOP/s": f"{rate / 1e9:.0f}",
        "Its share of the time": f"{linear:.0%}",
        "Attention": f"{attention:.0%}",
        "Norms and ranking": f"{other:.0%}",
        "Python and tokenizer": f"{1 - linear - attention - other:.0%}",
    }


def settings(workload: Workload, results: Results) -> dict[str, str]:
    best = (
        f"{ENGINES[peer].title}, {own['inputs_per_second']:.3g} a second: {own['setting']}"
        for peer, own in results.items()
        if peer in workload.peers
    )
    return {"Work": workload.title, "Each peer's best setting": "; ".join(best)}


def memory(workload: Workload, results: Results) -> dict[str, str]:
    if fastest_peer(workload, results) != "llama.cpp":
        return {}
    ours, theirs = (
        (results[name]["peak_memory"] - results[name]["floor_memory"]) / 2**20
        for name in (INT8, "llama.cpp")
    )
    return {
        "Work": workload.title,
        "Peak MiB beyond `import torch`": f"{ours:,.0f}",
        "llama.cpp's": f"{theirs:,.0f}",
        "Ratio": f"{ours / theirs:.2f}",
    }
