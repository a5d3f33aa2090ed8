// The boundary between portable code and code built for one instruction set.
//
// Only plain data crosses it. The vector side also uses no templates of the standard library: the
// linker could keep their AVX-512 copies and hand them to a processor that has only AVX2.
//
// A row's result never depends on the other rows or on the thread count: no scale spans rows,
// every sum has a fixed order, and the arithmetic is chosen from a sequence's own lengths.
#pragma once

#include <cstddef>
#include <cstdint>

#include "feature.h"

namespace crosshead {

using Size = std::int64_t;
using Half = std::uint16_t;  // the bits of a float16

constexpr Size LINE = 64;        // bytes in a cache line
constexpr Size BLOCK = 128;      // a row is padded to whole blocks, or to half one, before it is rotated
constexpr Size STRIP = 16;       // outputs whose weights lie together
constexpr Size STREAMS = 4;      // the most strips that are read side by side
constexpr Size GROUP = 4;        // inputs that one lane multiplies at once
constexpr int OFFSET = 128;      // on the levels of 4-bit weights
constexpr Size TILE_ROWS = 6;    // that are multiplied together
constexpr Size QUERIES = 12;     // whose attention weights are held at once
constexpr Size FEW_QUERIES = 2;  // up to here, attention reads keys where they lie
constexpr Size MOST_BEAMS = 8;   // that read a source's keys together

enum class Activation { none, relu, gelu, gelu_tanh, silu, tanh };
enum class Combine { none, add, multiply };
enum class Operand { activations, weights };

// A rotated and rounded weight matrix. Each strip holds all that its outputs need, in this order:
//
//     numbers    in 8 bits, as the set's ByteOrder says; in 4, (depth / 2 GROUP, STRIP, GROUP), two groups to a byte
//     choices    in 4 bits only: for each 16 bytes of numbers, the row of LEVELS that they index
//     scales     (STRIP,) floats, and then the bias likewise
//     outliers   (outliers, STRIP) in float16
struct Weights {
    Size inputs, outputs;
    Size depth;  // the inputs, padded
    bool nibbles;
    // Inputs that can be huge stay out of the rounding, and are multiplied in floating point.
    Size outliers;
    const std::int64_t* outlier_inputs;
    std::uint8_t* strips;
    Size choices_at, scales_at, strip_bytes;
};

// How an instruction set wants 8-bit weights: (depth / inputs, STRIP, inputs), and each XOR `sign`.
struct ByteOrder {
    Size inputs;
    std::uint8_t sign;  // 128 makes them unsigned
};

struct PackJob {
    const void* weight;  // (outputs, inputs)
    bool bfloat16;
    const float* bias;  // may be null
};

struct Span {
    Size first, end;
};

// The piece of a linear layer's work that a thread takes at a time.
struct Cut {
    Size rows, strips;
    bool fixed;  // each thread has its own strips, and does not take whichever piece is next
};

struct Rows {
    const float* data;
    Size stride;
};

// activation(input Wᵀ + b), added to `other` or multiplied by it.
struct LinearJob {
    Rows input;
    Size rows;
    Activation activation;
    float* output;
    Combine combine = Combine::none;
    const float* other = nullptr;
    const Weights* next = nullptr;  // if known, the weights that are wanted after these
};

struct NormJob {
    const float *input, *update;  // update may be null
    const float *weight, *bias;   // bias may be null
    float epsilon;
    Size rows, width;
    float* output;
    bool centred = true;              // or else an RMS norm
    Size heads = 1, stride = 0;       // parts of a row that are normed apart; the input's, if not theirs
    const float* residual = nullptr;  // added to the result
};

// Rotary positions: in each head, numbers i and i + head_width / 2 turn by position * speeds[i].
struct RotaryJob {
    Rows input;
    Size rows, heads, head_width;
    const float* speeds;
    const std::int64_t* positions;
    float* output;
};

// Cached keys and values, each (capacity, key/value heads * head_width). A job's own go to `fresh` first.
struct Slots {
    void *keys, *values;
    bool halved;  // in float16 and not float32
    Size capacity;
    const std::int64_t* table;  // (sequences, longest)
    Size longest;
    const std::int64_t* fresh;
    Size fresh_count;
    float* weights = nullptr;  // if not null, gets a decoding step's weights: (queries, heads, longest)
};

// Some heads of one sequence, or of several beams that see the same keys.
struct AttentionTask {
    Size first_query, queries;
    Size first_key, keys;
    const std::int64_t* slots;  // the row of each key; null where they follow first_key in order
    Size first_head, heads;
    bool in_place;
    Span part;  // of the queries; in place, all
};

struct AttentionJob {
    Rows query, key, value;
    Size heads, head_width;
    float scale;
    bool causal;
    const float* bias;  // (heads, 2 * reach + 1) by key position minus query position, or null
    Size reach;
    float* output;
    Size group = 1;   // query heads for each key/value head
    Size window = 0;  // if not 0, a query sees only keys fewer than this many places away
    bool rounded = false;  // whether many queries may be multiplied as 16-bit integers
};

// Recomputes chosen outputs of a linear layer from unrounded inputs, and 16-bit weights if there are any.
struct RescoreJob {
    const std::int16_t* table;  // (outputs, inputs), or null for the matrix's own 8 bits
    const float* steps;         // (outputs,)
    const float* input;         // (rows, inputs)
    Size rows, count;           // count: how many of each row's highest outputs
    float* output;              // (rows, outputs)
};

struct Grid {
    const float* data;
    Size down, across;  // the strides of rows and of columns; one of them is 1
};

// (rows, depth) times (depth, columns), plus a bias on each row.
struct ProductJob {
    Grid left, right;
    const float* bias;  // may be null
    Size rows, columns, depth;
    float* output;
};

struct Dropout {
    float rate;
    std::uint64_t seed;
};

struct LossJob {
    float* logits;  // (rows, width), replaced by the gradient of scale times the summed losses
    const std::int64_t* targets;
    Size rows, width;
    float smoothing, scale;
    float* losses;
};

// What training adds to an AttentionJob. All four gradients are null in the forward pass.
struct Learning {
    Dropout dropout;
    const float* output_gradient;
    float *query_gradient, *key_gradient, *value_gradient;
    Size longest;  // the most keys in a sequence; the engine fills it in
};

struct Team;

// One of the threads that all call a routine together. They wait for each other after it.
struct Worker {
    Size index, count;
    Team* team;

    Span share(Size total) const;             // its part, which is smaller on a slower core
    bool has_uneven_shares() const;
    double now() const;                       // in seconds, only for `did`
    void did(Size work, double since) const;  // which is how a slower core is known
    Span claim(Size total, Size most) const;  // items that nobody has had since the last `wait`; at last none
    void wait() const;
    void* reserve(Size bytes) const;  // all ask alike, and get the same memory, until the routine ends
};

struct Routines {
    const Feature* needs;
    Size need_count;
    ByteOrder order;
    Size widest;  // the most strips that are multiplied together
    float (*quantise)(const float* row, Size count, Size depth, Operand, float* rotated, std::int8_t* steps);
    void (*unrotate)(float* row, Size depth);
    void (*pack)(const Worker&, const PackJob&, const Weights&);
    void (*linear)(const Worker&, const Weights&, const LinearJob&, Cut);
    void (*add_norm)(const Worker&, const NormJob&);
    void (*rotate_heads)(const Worker&, const RotaryJob&);
    void (*attend)(const Worker&, const AttentionJob&, const Slots*, const AttentionTask*, Size tasks);
    void (*log_sum_exp)(const Worker&, const float* logits, Size rows, Size width, float* output);
    void (*best)(const Worker&, const float* logits, Size rows, Size width, Size count, float* values,
                 std::int64_t* ids);
    void (*rescore)(const Worker&, const Weights&, const RescoreJob&);
    void (*product)(const Worker&, const ProductJob&);
    void (*drop)(const Worker&, const Dropout&, const float* input, Size count, float* output);
    void (*cross_entropy)(const Worker&, const LossJob&);
    void (*learn_attention)(const Worker&, const AttentionJob&, const Learning&, const AttentionTask*,
                            Size tasks);
};

}  // namespace crosshead
