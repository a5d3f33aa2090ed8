// How work is divided among threads. No division changes a result.
#pragma once

#include <vector>

#include "routines.h"

namespace crosshead {

struct Sequences {
    std::vector<Size> queries, keys;  // how many each has
    Size query_rows, key_rows;        // how many the tensors hold
};

Span even_share(Size total, Size index, Size threads);

// How many of the items that are left a thread takes next: many at first, and single ones at the end.
Size claim_size(Size left, Size most, Size threads);

// `widest` is the most strips that the instruction set multiplies together.
Cut cut_linear(const Weights&, Size rows, Size widest, Size threads);

// Checks the layout too. Unless it is `divisible`, a task has all the queries of its sequence.
std::vector<AttentionTask> attention_tasks(const AttentionJob&, const Sequences&, const Slots*, Size threads,
                                           bool divisible = true);

}  // namespace crosshead
