// The layout of an integer product: a few rows of activations against a few strips of weights.
#pragma once

constexpr Size PANEL = TILE_VECTORS * LANES;  // the columns of a tile
constexpr Size TILE_STRIPS = PANEL / STRIP, STRIP_VECTORS = STRIP / LANES;
constexpr Size RUN = 32;  // inputs of one row that are rounded together
constexpr int STEP_LIMIT = 127;

constexpr Size SUMS_ROW = STREAMS * STRIP_VECTORS;
using TileSums = Integers[TILE_ROWS][SUMS_ROW];
using Group MAY_ALIAS = std::int32_t;

// A place in a strip's weights, from which they are read as 8-bit numbers.
template <bool NIBBLES>
struct Run {
    const std::uint8_t *numbers, *choices;

    Run from(Size input) const { return {numbers + (input * STRIP >> NIBBLES), choices + input / 2}; }
    void advance() { *this = from(RUN); }

    // A group of inputs for a vector of outputs, in the strip that lies `apart` bytes on.
    Integers weights(Size apart, Size input, Size output) const {
        const Run own = from(NIBBLES ? input & ~GROUP : input);
        Integers bytes;
        memcpy(&bytes, own.numbers + apart + output * GROUP, sizeof bytes);
        return NIBBLES ? look_up(own.choices + apart + output / GROUP, bytes, input & GROUP) : bytes;
    }
};

struct Tile {
    const std::int8_t* activations;  // depth * TILE_ROWS, and (depth / RUN, TILE_ROWS) starts, as `keep_run` left them
    const std::int32_t* starts;
    const std::uint8_t* strip;  // the first
    Size strips, stride, depth;
    // The next strips are fetched while these are in use: so many bytes of each for each run.
    const std::uint8_t* ahead;
    Size ahead_stride, ahead_bytes;

    template <bool NIBBLES>
    Run<NIBBLES> first_run() const { return {strip, strip + depth * STRIP / 2}; }
};

// Multiplies a tile with a kernel that takes any number of strips up to AT_ONCE. Its rows of sums lie SUMS_ROW apart.
template <template <Size, Size, bool> class Kernel, Size ROWS, Size AT_ONCE, bool NIBBLES>
void multiply_by(Tile tile, TileSums& result, Size first = 0) {
    for (; first + AT_ONCE <= tile.strips; first += AT_ONCE) {
        Kernel<ROWS, AT_ONCE, NIBBLES>::multiply(tile, &result[0][first * STRIP_VECTORS]);
        tile.strip += AT_ONCE * tile.stride, tile.ahead += AT_ONCE * tile.ahead_stride;
    }
    if constexpr (AT_ONCE > 1) {
        if (first < tile.strips) multiply_by<Kernel, ROWS, AT_ONCE - 1, NIBBLES>(tile, result, first);
    }
}

// Stores two groups of weights for a vector of outputs. A set whose ORDER keeps more inputs together has its own.
template <Size INPUTS>
struct Together {};

[[maybe_unused]] inline void keep_groups(Together<GROUP>, std::uint8_t* to, Size output, Integers first, Integers second) {
    memcpy(to + output * GROUP, &first, sizeof first);
    memcpy(to + (STRIP + output) * GROUP, &second, sizeof second);
}

// The step at which a row's largest number just fits a byte.
inline float step_by_peak(const float* row, Size depth) {
    Integers peaks = {};
    for (Size at = 0; at < depth; at += LANES) peaks = larger_bits(peaks, load(row + at));
    return largest_bits(peaks) / STEP_LIMIT;
}

inline std::uint8_t* strip_at(const Weights& weights, Size strip) { return weights.strips + strip * weights.strip_bytes; }

// An output's first 8-bit weights. Those from a later input on lie `input * STRIP` further.
inline std::uint8_t* column_of(const Weights& weights, Size output) { return strip_at(weights, output / STRIP) + output % STRIP * ORDER.inputs; }

// An output's scale, with its bias STRIP floats on.
inline float* scales_of(const Weights& weights, std::size_t output) {
    return reinterpret_cast<float*>(strip_at(weights, output / STRIP) + weights.scales_at) + output % STRIP;
}

// Its weight for the first outlier, with those for the others STRIP apart.
inline Half* outliers_of(const Weights& weights, std::size_t output) {
    return reinterpret_cast<Half*>(scales_of(weights, output / STRIP * STRIP) + 2 * STRIP) + output % STRIP;
}
