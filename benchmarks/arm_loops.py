"""How near the inner Arm loops come to the multiply roof, by llvm-mca's model of each core.

python -m benchmarks.arm_loops [--compiler aarch64-linux-gnu-g++] [--mca llvm-mca]

The roof is the rate of a loop of nothing but that multiply, on independent registers. The model
assumes that every load hits the first cache, so these figures are not speeds.
"""

import argparse
import re
import shlex
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

SETS = Path(__file__).parent.parent / "kernels" / "sets"
FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-S", "-o", "-"]
ARCHITECTURES = {"neon_dotprod": "armv8.2-a+dotprod", "neon_i8mm": "armv8.2-a+dotprod+i8mm"}
CORES = ["neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2"]
WITHOUT_I8MM = "neoverse-n1"
MULTIPLIES = {
    "sdot": "sdot v{}.4s, v30.16b, v31.4b[0]",
    "smmla": "smmla v{}.4s, v30.16b, v31.16b",
    "fmla": "fmla v{}.4s, v30.4s, v31.s[0]",
}
TURNS = 300


class Loop(NamedTuple):
    """The hot loop of a function, of whose mangled name `symbol` is a part."""

    title: str
    instruction_set: str
    symbol: str
    multiply: str


LOOPS = [
    Loop("int8, six rows", "neon_dotprod", "ByLanesILl6ELl1ELb0E", "sdot"),
    Loop("int8, six rows", "neon_i8mm", "BySquaresILl6ELl1ELb0E", "smmla"),
    Loop("float32, six rows", "neon_dotprod", "product_tileILl6ELb1E", "fmla"),
    Loop("int8, four rows", "neon_dotprod", "ByLanesILl4ELl1ELb0E", "sdot"),
    Loop("int8, four rows", "neon_i8mm", "BySquaresILl4ELl1ELb0E", "smmla"),
    Loop("int8, one row", "neon_dotprod", "ByLanesILl1ELl1ELb0E", "sdot"),
    Loop("int8, two rows", "neon_i8mm", "BySquaresILl2ELl1ELb0E", "smmla"),
    Loop("int4, one row", "neon_dotprod", "ByLanesILl1ELl1ELb1E", "sdot"),
]


@cache
def assembly(compiler: str, instruction_set: str) -> str:
    source, architecture = SETS / f"{instruction_set}.cpp", ARCHITECTURES[instruction_set]
    command = [*shlex.split(compiler), *FLAGS, f"-march={architecture}", source]
    return subprocess.check_output(command, text=True)


def body_of(loop: Loop, compiler: str) -> list[str]:
    """Of the function's innermost loops, the one with the most multiplies."""
    text = assembly(compiler, loop.instruction_set)
    function = re.search(rf"^\w*{loop.symbol}\S*:.*?\.cfi_endproc", text, re.M | re.S)[0]
    lines = re.findall(r"^(\.L\w+:|\t[a-z].*)", function, re.M)
    spans = [
        (lines.index(label), end)
        for end, line in enumerate(lines)
        if (label := f"{line.split()[-1]}:") in lines[:end]
    ]
    bodies = [
        [line.strip() for line in lines[first : end + 1] if not line.endswith(":")]
        for first, end in spans
        if not any(first <= other and its_end < end for other, its_end in spans)
    ]
    return max(bodies, key=lambda body: "".join(body).count(loop.multiply))


def multiplies_a_cycle(instructions: list[str], multiply: str, core: str, mca: str) -> float:
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={TURNS}"]
    report = subprocess.check_output(command, input="\n".join(instructions), text=True)
    cycles = int(re.search(r"Total Cycles:\s+(\d+)", report)[1])
    return TURNS * sum(one.startswith(multiply) for one in instructions) / cycles


def share_of_roof(loop: Loop, core: str, compiler: str, mca: str) -> str:
    if loop.instruction_set == "neon_i8mm" and core == WITHOUT_I8MM:
        return ""
    alone = [MULTIPLIES[loop.multiply].format(register) for register in range(24)]
    ours, roof = (
        multiplies_a_cycle(instructions, loop.multiply, core, mca)
        for instructions in (body_of(loop, compiler), alone)
    )
    return f"{ours / roof:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="aarch64-linux-gnu-g++")
    parser.add_argument("--mca", default="llvm-mca")
    tools = vars(parser.parse_args())
    print(f"| Loop | Multiply | {' | '.join(CORES)} |\n|---|---|{'--:|' * len(CORES)}")
    for loop in LOOPS:
        shares = (share_of_roof(loop, core, **tools) for core in CORES)
        print(f"| {loop.title} | {loop.multiply} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
