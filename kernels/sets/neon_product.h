// The integer product with SDOT, which multiplies four outputs' groups by one lane of a register.
//
// A tile's activations are (depth / 8, TILE_ROWS, 8), so one register holds two groups of each of two rows.
#pragma once

constexpr Size TURN = 2 * GROUP;  // the inputs that one turn of the loop multiplies

inline float smallest_step(const float* row, Size depth, Operand) { return step_by_peak(row, depth); }

inline void keep_run(std::int8_t* activations, std::int32_t*, Size row, Size at, Bytes steps) {
    for (const int8x16_t sixteen : steps.val) {
        vst1_s8(activations + at * TILE_ROWS + row * TURN, vget_low_s8(sixteen));
        vst1_s8(activations + (at + TURN) * TILE_ROWS + row * TURN, vget_high_s8(sixteen));
        at += 2 * TURN;
    }
}

// Calls `visit(pairs of rows, run)` for each turn over one strip, while the next strip is fetched.
template <Size ROWS, bool NIBBLES, typename Visit>
ALWAYS_INLINE void by_turns(const Tile& tile, Visit visit) {
    const std::uint8_t* ahead = tile.ahead;
    const Size ahead_step = tile.ahead_bytes / (RUN / TURN);
    Run<NIBBLES> run = tile.first_run<NIBBLES>();
#pragma GCC unroll 1
    for (const std::int8_t *at = tile.activations, *end = at + tile.depth * TILE_ROWS; at != end; at += TILE_ROWS * TURN) {
        int8x16_t pairs[(ROWS + 1) / 2];
#pragma GCC unroll 3
        for (Size row = 0; row < ROWS; row += 2) pairs[row / 2] = vld1q_s8(at + row * TURN);
        visit(pairs, run);
        PREFETCH_TO_LEVEL_2(ahead);
        if (!NIBBLES) PREFETCH_TO_LEVEL_2(ahead + LINE);
        run = run.from(TURN), ahead += ahead_step;
    }
}

template <int LANE>
ALWAYS_INLINE void add_lane(Integers& sums, Integers weights, int8x16_t inputs) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sums) : "w"(weights), "w"(inputs), "i"(LANE) : "memory");
}

// The first or the second of a row's two groups.
template <int WHICH>
ALWAYS_INLINE void add_group(Integers& sums, Integers weights, const int8x16_t* pairs, Size row) {
    row % 2 ? add_lane<2 + WHICH>(sums, weights, pairs[row / 2]) : add_lane<WHICH>(sums, weights, pairs[row / 2]);
}

template <Size ROWS, Size STRIPS, bool NIBBLES>
struct ByLanes {
    static_assert(STRIPS == 1);

    NEVER_INLINE static void multiply(const Tile& tile, Integers* result) {
        Integers sums[ROWS][STRIP_VECTORS];
#pragma GCC unroll 24
        for (Size index = 0; index < ROWS * STRIP_VECTORS; ++index) sums[index / STRIP_VECTORS][index % STRIP_VECTORS] = Integers{};
        by_turns<ROWS, NIBBLES>(tile, [&](const int8x16_t* pairs, Run<NIBBLES> run) INLINED_LAMBDA {
#pragma GCC unroll 4
            for (Size v = 0; v < STRIP_VECTORS; ++v) {
                const Integers first = run.weights(0, 0, v * LANES), second = run.weights(0, GROUP, v * LANES);
#pragma GCC unroll 6
                for (Size row = 0; row < ROWS; ++row) add_group<0>(sums[row][v], first, pairs, row);
#pragma GCC unroll 6
                for (Size row = 0; row < ROWS; ++row) add_group<1>(sums[row][v], second, pairs, row);
            }
        });
#pragma GCC unroll 24
        for (Size index = 0; index < ROWS * STRIP_VECTORS; ++index) {
            result[index / STRIP_VECTORS * SUMS_ROW + index % STRIP_VECTORS] = sums[index / STRIP_VECTORS][index % STRIP_VECTORS];
        }
    }
};
