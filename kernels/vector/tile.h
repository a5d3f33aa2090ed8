// The layout of an integer product: a few rows of activations against one panel of weights.
#pragma once

constexpr Size TILE_ROWS = 6;
constexpr Size PANEL = TILE_VECTORS * LANES;  // outputs
constexpr Size GROUP = 4;                     // inputs that one lane multiplies at once
constexpr Size RUN = 32;                      // inputs that lie together for one row
constexpr int STEP_LIMIT = 127;
constexpr int OFFSET = 128;  // on the activations, which the instructions want unsigned

struct Tile {
    const std::uint8_t* activations;  // (depth / RUN, TILE_ROWS, RUN)
    const std::int8_t* panel;         // (depth / GROUP, PANEL, GROUP)
    Size depth;
    Integers* starts;          // room for (depth / RUN, TILE_VECTORS), which `begin_panel` fills
    const std::int8_t* ahead;  // the next panel is fetched bit by bit while this one is in use
    Size tiles;                // that will use this panel, and share that fetching
};

using TileSums = Integers[TILE_ROWS][TILE_VECTORS];
using Group = std::int32_t __attribute__((may_alias));

inline Integers weights_at(const std::int8_t* run, Size input, Size vector) {
    Integers weights;
    __builtin_memcpy(&weights, run + input * PANEL + vector * LANES * GROUP, sizeof weights);
    return weights;
}

inline const Group& group_at(const std::uint8_t* run, Size row, Size input) {
    return *reinterpret_cast<const Group*>(run + row * RUN + input);
}

inline void fetch_ahead(const std::int8_t*& ahead, Size step) {
    __builtin_prefetch(ahead, 0, 2);
    ahead += step;
}
