// The layout of an integer product: a few rows of activations against a few strips of weights.
#pragma once

#include "../levels.h"

constexpr Size PANEL = TILE_VECTORS * LANES;  // the columns of a tile
constexpr Size TILE_STRIPS = PANEL / STRIP;
constexpr Size RUN = 32;  // inputs that lie together for one row
constexpr int STEP_LIMIT = 127;

struct Tile {
    const std::int8_t* activations;  // (depth / RUN, TILE_ROWS, RUN)
    const std::int32_t* starts;      // (depth / RUN, TILE_ROWS), which `note_run` fills
    const std::uint8_t* strip;       // the first
    Size strips, stride, depth;
    // The next strips are fetched while these are in use: so many bytes of each for each run.
    const std::uint8_t* ahead;
    Size ahead_stride, ahead_bytes;
};

using TileSums = Integers[TILE_ROWS][STREAMS * STRIP / LANES];
using Group = std::int32_t __attribute__((may_alias));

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
        __builtin_memcpy(&bytes, own.numbers + apart + output * GROUP, sizeof bytes);
        if (!NIBBLES) return bytes;
        const std::uint8_t* chosen = own.choices + apart + output / GROUP;
        const auto table = [chosen](int part) { return reinterpret_cast<const __m128i*>(LEVELS[chosen[part]]); };
        return look_up(table, (input & GROUP ? bytes >> 4 : bytes) & 0x0f0f0f0f);
    }
};

inline const Group& group_at(const std::int8_t* run, Size row, Size input) {
    return *reinterpret_cast<const Group*>(run + row * RUN + input);
}

inline void fetch(const std::uint8_t* line) { __builtin_prefetch(line, 0, 2); }

inline std::uint8_t* strip_at(const Weights& weights, Size strip) { return weights.strips + strip * weights.strip_bytes; }

// An output's scale, with its bias STRIP floats on.
inline float* scales_of(const Weights& weights, std::size_t output) {
    return reinterpret_cast<float*>(strip_at(weights, output / STRIP) + weights.scales_at) + output % STRIP;
}

// Its weight for the first outlier, with those for the others STRIP apart.
inline Half* outliers_of(const Weights& weights, std::size_t output) {
    return reinterpret_cast<Half*>(scales_of(weights, output / STRIP * STRIP) + 2 * STRIP) + output % STRIP;
}
