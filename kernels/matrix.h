// Rounded weights in memory: a linear layer's matrix, and a table of embeddings.
#pragma once

#include <vector>

#include "allocation.h"

namespace crosshead {

constexpr Size MAX_INPUTS = 65536;  // beyond it, even 8-bit products could overflow their sum

struct Shape {
    Size outputs, inputs;
};

// The length to which a row is padded before it is rotated.
Size depth_of(Size inputs);

// A linear layer's weights, packed for one instruction set. Its memory says all but the shape.
struct Matrix {
    const Routines* routines;
    std::shared_ptr<void> memory;
    Size bytes;
    Weights weights;

    static Matrix blank(const Routines*, Arena&, Shape, Size bits, const std::vector<Size>& outliers);
    static Matrix within(const Routines*, std::shared_ptr<void> memory, Size bytes, Shape);

    // One output's rotated weights, in steps, (depth,). Returns their scale.
    float read(Size output, float* steps) const;
    // These outputs' weights as they were before they were rotated, so that it can serve as a table too.
    void look_up(const std::int64_t* ids, Size count, float* output) const;
};

// Rows of a table of 16-bit numbers, each times its own step.
struct Table {
    const std::int16_t* numbers;
    const float* steps;
    Size rows, width;

    void look_up(const std::int64_t* ids, Size count, float* output) const;
};

}  // namespace crosshead
