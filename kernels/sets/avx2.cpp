// AVX2: nearly every x86-64 processor since 2013.
#include "compiler.h"

namespace crosshead {
namespace {

#include "x86_256.h"
#include "x86_short_sums.h"

constexpr Feature NEEDS[] = {FMA, F16C, AVX2};

constexpr Size NEAR = 512;  // bytes; strips that are read side by side are fetched only this far ahead

// A run of one strip, during which so many lines are fetched.
template <Size ROWS, Size FETCHES, bool NIBBLES>
ALWAYS_INLINE void multiply_fetching(const std::int8_t* activations, const std::int32_t* starts, Run<NIBBLES> run,
                                     const std::uint8_t* ahead, Integers* result) {
    multiply_run<ROWS, 1>(activations, starts, run, 0, result, [ahead](Size at) INLINED_LAMBDA {
        if (at * FETCHES % RUN == 0) PREFETCH_TO_LEVEL_2(ahead + at * FETCHES / RUN * LINE);
    });
}

// One row leaves registers for several strips, whose lines are then read in turn.
template <Size STRIPS, bool NIBBLES>
NEVER_INLINE void multiply_row(const Tile& tile, TileSums& result) {
    __m256i totals[2 * STRIPS];
#pragma GCC unroll 8
    for (__m256i& total : totals) total = _mm256_setzero_si256();
    const std::int8_t* activations = tile.activations;
    const std::int32_t* starts = tile.starts;
    const Size stride = tile.stride;
    Run<NIBBLES> run = tile.first_run<NIBBLES>();
    for (Size left = tile.depth; left; left -= RUN, activations += TILE_ROWS * RUN, starts += TILE_ROWS) {
        __m256i sums[2 * STRIPS];
#pragma GCC unroll 8
        for (__m256i& sum : sums) sum = _mm256_set1_epi32(*starts);
#pragma GCC unroll 1
        for (Size at = 0; at < RUN; at += 2 * GROUP, run = run.from(2 * GROUP)) {
            const __m256i first = _mm256_set1_epi32(group_at(activations, 0, at));
            const __m256i second = _mm256_set1_epi32(group_at(activations, 0, at + GROUP));
#pragma GCC unroll 8
            for (Size v = 0; v < 2 * STRIPS; ++v) {
                const auto weights = [&](Size input) { return __m256i(run.weights(v / 2 * stride, input, v % 2 * LANES)); };
                sums[v] = _mm256_add_epi16(sums[v], _mm256_maddubs_epi16(weights(0), first));
                sums[v] = _mm256_add_epi16(sums[v], _mm256_maddubs_epi16(weights(GROUP), second));
#if !defined(STANDARD_CXX)
                asm volatile("" : "+x"(sums[v]));  // or the compiler gathers all the loads first, and spills
#endif
                if (!NIBBLES || v % 2) PREFETCH(run.numbers + v / 2 * stride + v % 2 * LINE + NEAR);
            }
        }
#pragma GCC unroll 8
        for (Size v = 0; v < 2 * STRIPS; ++v) totals[v] = _mm256_add_epi32(totals[v], _mm256_madd_epi16(sums[v], _mm256_set1_epi16(1)));
    }
#pragma GCC unroll 8
    for (Size v = 0; v < 2 * STRIPS; ++v) result[0][v] = Integers(totals[v]);
}

// One strip, which fetches so many lines a run, or with 0, several strips a run at a time.
template <Size ROWS, bool NIBBLES, Size FETCHES>
NEVER_INLINE void multiply_rows(const Tile& tile, TileSums& result) {
    const Tile own = tile;
    for (Size strip = 0; strip < (FETCHES ? 1 : own.strips); ++strip) {
        for (Size row = 0; row < ROWS; ++row) result[row][2 * strip] = result[row][2 * strip + 1] = Integers{};
    }
    const std::uint8_t* ahead = own.ahead;
    const std::int8_t* activations = own.activations;
    const std::int32_t* starts = own.starts;
    Run<NIBBLES> run = own.first_run<NIBBLES>();
    for (Size left = own.depth; left; left -= RUN, run.advance(), ahead += own.ahead_bytes) {
        if (FETCHES) multiply_fetching<ROWS, FETCHES>(activations, starts, run, ahead, result[0]);
        for (Size strip = 0, apart = 0; !FETCHES && strip < own.strips; ++strip, apart += own.stride) {
            const Run<NIBBLES> other = {run.numbers + apart, run.choices + apart};
            multiply_fetching<ROWS, RUN * STRIP / LINE>(activations, starts, other, other.numbers + NEAR, &result[0][2 * strip]);
        }
        activations += TILE_ROWS * RUN, starts += TILE_ROWS;
    }
}

template <Size ROWS, bool NIBBLES>
void multiply(const Tile& tile, TileSums& result) {
    if (ROWS == 1 && tile.strips >= 3) return (tile.strips == 3 ? multiply_row<3, NIBBLES> : multiply_row<4, NIBBLES>)(tile, result);
    if (tile.strips > 1) return multiply_rows<ROWS, NIBBLES, 0>(tile, result);
    // With many tiles, each has little to fetch.
    if (ROWS == TILE_ROWS && tile.ahead_bytes <= 2 * LINE) return multiply_rows<TILE_ROWS, false, 2>(tile, result);
    multiply_rows<ROWS, NIBBLES, (RUN * STRIP >> NIBBLES) / LINE>(tile, result);
}

#include "../vector/all.h"

}  // namespace

extern const Routines avx2 = ROUTINES;

}  // namespace crosshead
