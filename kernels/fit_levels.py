"""Fits the tables of levels that int4 weights choose from, and writes levels.h.

python kernels/fit_levels.py

Rotated weights are close to normally distributed in every model, so the tables are fitted once, by
k-means on random numbers: each group takes its best table, and each level moves to the mean of the
numbers that were rounded to it.
"""

from pathlib import Path

import torch

TABLES, LEVELS, GROUP = 256, 16, 32
SPREAD = 16  # steps in a standard deviation
HIGHEST = 52  # sixteen of them must stay within x86_short_sums.h's WEIGHTS_LENGTH
OFFSET = 128
GROUPS, ROUNDS = 100_000, 60
CELLS = torch.arange(-160, 160) / 2 + 0.25  # half a step wide, so that none spans two levels


def round_groups(tables: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Fresh numbers, and for each the index of its level among those of all tables."""
    numbers = torch.randn(GROUPS, GROUP) * SPREAD
    cells = ((2 * numbers).floor().long() + len(CELLS) // 2).clamp(0, len(CELLS) - 1)
    errors, nearest = (CELLS[:, None, None] - tables).square().min(dim=-1)
    chosen = torch.nn.functional.embedding_bag(cells, errors, mode="sum").argmin(-1, keepdim=True)
    return numbers.flatten(), (chosen * LEVELS + nearest[cells, chosen]).flatten()


def fit() -> torch.Tensor:
    """(TABLES, LEVELS), each in rising order."""
    even = torch.special.ndtri((torch.arange(LEVELS) + 0.5) / LEVELS) * 1.35 * SPREAD
    tables = even * (1 + 0.12 * torch.randn(TABLES, 1)) + 1.5 * torch.randn(TABLES, LEVELS)
    for number in range(ROUNDS):
        numbers, levels = round_groups(tables)
        means = tables.flatten().scatter_reduce(0, levels, numbers, "mean", include_self=False)
        tables = means.view_as(tables).clamp(-HIGHEST, HIGHEST).sort().values
        tables = tables.round() if number >= ROUNDS - 5 else tables
    return tables


def main() -> None:
    """Write the header, and print the squared error as a share of the variance."""
    torch.manual_seed(0)
    tables = fit()
    numbers, levels = round_groups(tables)
    print(f"{(tables.flatten()[levels] - numbers).square().mean() / SPREAD**2:.5f}")
    rows = (", ".join(f"{level + OFFSET:3}" for level in table) for table in tables.int().tolist())
    Path(__file__).with_name("levels.h").write_text(
        "// A 4-bit weight's values, in steps, plus OFFSET. Written by fit_levels.py.\n"
        "#pragma once\n\n"
        f"constexpr float LEVELS_SPREAD = {SPREAD};  // steps in a standard deviation\n\n"
        f"alignas(64) constexpr std::uint8_t LEVELS[{TABLES}][{LEVELS}] = {{\n"
        + "".join(f"    {{{row}}},\n" for row in rows)
        + "};\n"
    )


if __name__ == "__main__":
    main()
