// The kernel calls that a stack's layers made, to be made again with other rows and layouts.
//
// It knows no model: crosshead.runtime.recording runs the layers' own code to write it.
#pragma once

#include <optional>
#include <variant>

#include "engine.h"

namespace crosshead {

// Some columns of a tensor. Buffers are numbered inputs first, then the output, then those to work in.
struct Place {
    Size buffer, column, stride;
    Size source;  // the input with which it shares its count of rows
};

struct LinearCall {
    const Matrix* matrix;
    Activation activation;
    Place input, output;
    Combine combine;
    std::optional<Place> other;
};

struct NormCall {
    NormJob job;  // but for its tensors and rows
    Place input, output;
    std::optional<Place> update, residual;
};

struct RotaryCall {
    RotaryJob job;  // likewise
    Place input, output;
};

struct AttentionCall {
    AttentionJob job;  // likewise
    Place query, key, value, output;
    Size layout;       // many layers share one
};

// The rows whose numbers are in the output's source.
struct PickCall {
    Place input, output;
};

struct Input {
    float* data;
    Size rows;
};

struct Layout {
    std::vector<Size> queries, keys;
    bool causal;
    std::optional<Slots> slots;  // but for what each attention has of its own
};

struct Cached {
    void *keys, *values;
    bool halved;
    Size capacity;
    bool watched;  // whether it is the one to leave its weights where the layout says
};

// A layout's slots in one attention's cache.
std::optional<Slots> slots_in(const Layout&, const Cached&);

struct Program {
    std::vector<Size> widths;  // of the buffers to work in
    std::vector<std::variant<LinearCall, NormCall, RotaryCall, AttentionCall, PickCall>> calls;

    // For each layout, the caches of its attentions, in order. `positions` are those of the first input's rows.
    void run(Engine&, const std::vector<Input>& inputs, float* output, const std::vector<Layout>&,
             const std::vector<std::vector<Cached>>&, const std::int64_t* positions) const;
};

}  // namespace crosshead
