// AVX2. Its 8-bit multiply gives 16-bit sums, and widening each would cost as much again. So rows are
// rounded in steps just coarse enough that sixteen products are sure to add up within 16 bits.
#include <immintrin.h>

#include "../routines.h"

namespace crosshead {
namespace {

constexpr Size LANES = 8;
using Floats = float __attribute__((vector_size(32)));
using Integers = std::int32_t __attribute__((vector_size(32)));

constexpr Size TILE_VECTORS = 2;

inline Floats splat(float x) { return _mm256_set1_ps(x); }
inline Floats load(const float* from) { return _mm256_loadu_ps(from); }
inline void store(float* to, Floats x) { _mm256_storeu_ps(to, x); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
// Both give `b` where either is NaN.
inline Floats maximum(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline Floats minimum(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Integers nearest(Floats x) { return Integers(_mm256_cvtps_epi32(x)); }
inline bool any_greater(Floats a, Floats b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ));
}

inline __m256i first_lanes(Size count) {
    return __m256i(Integers{0, 1, 2, 3, 4, 5, 6, 7} < std::int32_t(count));
}
inline Floats load_part(const float* from, Size count) {
    return _mm256_maskload_ps(from, first_lanes(count));
}
inline void store_part(float* to, Floats x, Size count) {
    _mm256_maskstore_ps(to, first_lanes(count), x);
}

inline float sum_lanes(Floats x) {
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

// The stages of the Hadamard transform whose pairs lie within one vector.
inline Floats butterflies(Floats x) {
    x = multiply_add(x, Floats{1, -1, 1, -1, 1, -1, 1, -1}, _mm256_permute_ps(x, 0xb1));
    x = multiply_add(x, Floats{1, 1, -1, -1, 1, 1, -1, -1}, _mm256_permute_ps(x, 0x4e));
    return multiply_add(x, Floats{1, 1, 1, 1, -1, -1, -1, -1}, _mm256_permute2f128_ps(x, x, 1));
}

inline __m256 folded(Floats x) { return x; }

// The 32 numbers from `from` on, times `factor`, rounded to bytes.
inline __m256i to_bytes(const float* from, float factor) {
    const auto part = [&](Size v) { return __m256i(nearest(load(from + v * LANES) * factor)); };
    const __m256i mixed = _mm256_packs_epi16(_mm256_packs_epi32(part(0), part(1)), _mm256_packs_epi32(part(2), part(3)));
    return _mm256_permutevar8x32_epi32(mixed, __m256i(Integers{0, 4, 1, 5, 2, 6, 3, 7}));
}

inline Floats load(const Half* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

inline void store(Half* to, Floats x) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

inline Integers load_shorts(const std::int16_t* from) {
    return Integers(_mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

inline void store_shorts(std::int16_t* to, Integers x) {
    const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(x)), _mm256_extracti128_si256(__m256i(x), 1));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), shorts);
}

// Each lane holds two 16-bit numbers, and both products are added to its sum.
inline void add_pairs(Integers& sums, Integers left, Integers right) {
    Integers products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(left), "x"(right));
}

// Each 16 bytes of indices look into the table that `table(part)` points to.
template <typename Table>
inline Integers look_up(Table table, Integers indices) {
    return Integers(_mm256_shuffle_epi8(_mm256_set_m128i(*table(1), *table(0)), __m256i(indices)));
}

#include "common.h"
#include "tile.h"

// One 16-bit sum takes every other pair of a run. By Cauchy and Schwarz it is at most the product of
// the two sides' lengths, to each of which rounding adds at most 2: 210 * 156 = 32,760.
constexpr float WEIGHTS_LENGTH = 208, ACTIVATIONS_LENGTH = 154;

inline float smallest_step(const float* row, Size depth, Operand operand) {
    Integers peaks = {}, squares = {};
    for (const float* run = row; run < row + depth; run += RUN) {
        Floats sum = {};
#pragma GCC unroll 4
        for (Size at = 0; at < RUN; at += LANES) {
            const Floats x = load(run + at);
            sum = multiply_add(x, x, sum);
            peaks = larger_bits(peaks, x);
            // The instruction itself adds two products and saturates: 255 * 128 is the most it holds.
            if (operand == Operand::activations) peaks = larger_bits(peaks, x + Floats(_mm256_permute_ps(x, 0xb1)));
        }
        sum += Floats(_mm256_permute_ps(sum, 0xb1));
        squares = larger_bits(squares, sum + Floats(_mm256_permute2f128_ps(sum, sum, 1)));
    }
    const float length = __builtin_sqrtf(largest_bits(squares));
    const float by_length = length / (operand == Operand::weights ? WEIGHTS_LENGTH : ACTIVATIONS_LENGTH);
    const float by_peak = largest_bits(peaks) / STEP_LIMIT;
    return by_length > by_peak ? by_length : by_peak;
}

// What the weights' offset adds to each 16-bit sum of a run, negated. With that as their start, the
// sums may wrap on the way but end at their true values.
inline void note_run(std::int32_t* starts, Size run, __m256i steps) {
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(char(OFFSET)), steps);
    __m128i sums = _mm_add_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
    sums = _mm_add_epi16(sums, _mm_shuffle_epi32(sums, 0x4e));
    sums = _mm_add_epi16(sums, _mm_shuffle_epi32(sums, 0xb1));
    starts[run * TILE_ROWS] = _mm_cvtsi128_si32(_mm_sub_epi16(__m128i{}, sums));
}

constexpr Size NEAR = 512;  // bytes; strips that are read side by side are fetched only this far ahead

// In assembly because the tile needs all sixteen registers, and compilers spill some.
template <Size ROWS, Size FETCHES, bool NIBBLES>
__attribute__((always_inline)) inline void multiply_run(const std::int8_t* activations, const std::int32_t* starts, Run<NIBBLES> run,
                                                        const std::uint8_t* ahead, Integers* result) {
    constexpr Size ROW = sizeof(TileSums) / TILE_ROWS / sizeof(Integers);
    Integers sums[ROWS][TILE_VECTORS];
#pragma GCC unroll 8
    for (Size at = 0; at < RUN; at += GROUP) {
        const Integers weights[] = {run.weights(0, at, 0), run.weights(0, at, LANES)};
#pragma GCC unroll 6
        for (Size row = 0; row < ROWS; ++row) {
            Integers repeated, other;
            asm volatile("vpbroadcastd %1, %0" : "=x"(repeated) : "m"(group_at(activations, row, at)));
            if (at == 0) asm volatile("vpbroadcastd %1, %0" : "=x"(other) : "m"(starts[row]));
#pragma GCC unroll 2
            for (Size v = 0; v < TILE_VECTORS; ++v) {
                if (at == 0) {
                    asm volatile("vpmaddubsw %1, %2, %0\n\tvpaddw %3, %0, %0"
                                 : "=&x"(sums[row][v])
                                 : "x"(repeated), "x"(weights[v]), "x"(other));
                } else {
                    asm volatile("vpmaddubsw %2, %3, %1\n\tvpaddw %1, %0, %0"
                                 : "+x"(sums[row][v]), "=&x"(other)
                                 : "x"(repeated), "x"(weights[v]));
                }
            }
        }
        if (at * FETCHES % RUN == 0) fetch(ahead + at * FETCHES / RUN * LINE);
    }
    static const Integers ONES = Integers{} + 0x10001;
    Integers ones;
    asm volatile("vmovdqa %1, %0" : "=x"(ones) : "m"(ONES));
#pragma GCC unroll 12
    for (Size index = 0; index < ROWS * TILE_VECTORS; ++index) {
        asm volatile("vpmaddwd %2, %0, %0\n\tvpaddd %1, %0, %0\n\tvmovdqa %0, %1"
                     : "+x"(sums[index / 2][index % 2]), "+m"(result[index / 2 * ROW + index % 2])
                     : "x"(ones));
    }
}

// One row leaves registers for several strips, whose lines are then read in turn.
template <Size STRIPS, bool NIBBLES>
__attribute__((noinline)) void multiply_row(const Tile& tile, TileSums& result) {
    __m256i totals[2 * STRIPS];
#pragma GCC unroll 8
    for (__m256i& total : totals) total = _mm256_setzero_si256();
    const std::int8_t* activations = tile.activations;
    const std::int32_t* starts = tile.starts;
    const Size stride = tile.stride;
    Run<NIBBLES> run = {tile.strip, tile.strip + tile.depth * STRIP / 2};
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
                asm volatile("" : "+x"(sums[v]));  // or the compiler gathers all the loads first, and spills
                if (!NIBBLES || v % 2) __builtin_prefetch(run.numbers + v / 2 * stride + v % 2 * LINE + NEAR);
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
__attribute__((noinline)) void multiply_rows(Tile& tile, TileSums& result) {
    const Tile own = tile;
    for (Size strip = 0; strip < (FETCHES ? 1 : own.strips); ++strip) {
        for (Size row = 0; row < ROWS; ++row) result[row][2 * strip] = result[row][2 * strip + 1] = Integers{};
    }
    const std::uint8_t* ahead = own.ahead;
    const std::int8_t* activations = own.activations;
    const std::int32_t* starts = own.starts;
    Run<NIBBLES> run = {own.strip, own.strip + own.depth * STRIP / 2};
    for (Size left = own.depth; left; left -= RUN, run.advance(), ahead += own.ahead_bytes) {
        if (FETCHES) multiply_run<ROWS, FETCHES>(activations, starts, run, ahead, result[0]);
        for (Size strip = 0, apart = 0; !FETCHES && strip < own.strips; ++strip, apart += own.stride) {
            const Run<NIBBLES> other = {run.numbers + apart, run.choices + apart};
            multiply_run<ROWS, RUN * STRIP / LINE>(activations, starts, other, other.numbers + NEAR, &result[0][2 * strip]);
        }
        activations += TILE_ROWS * RUN, starts += TILE_ROWS;
    }
    tile.ahead = ahead;
}

template <Size ROWS, bool NIBBLES>
void multiply(Tile& tile, TileSums& result) {
    if (ROWS == 1 && tile.strips >= 3) return (tile.strips == 3 ? multiply_row<3, NIBBLES> : multiply_row<4, NIBBLES>)(tile, result);
    if (tile.strips > 1) return multiply_rows<ROWS, NIBBLES, 0>(tile, result);
    // With many tiles, each has little to fetch.
    if (ROWS == TILE_ROWS && tile.ahead_bytes <= 2 * LINE) return multiply_rows<TILE_ROWS, false, 2>(tile, result);
    multiply_rows<ROWS, NIBBLES, (RUN * STRIP >> NIBBLES) / LINE>(tile, result);
}

#include "all.h"

}  // namespace

const Routines avx2_routines = ROUTINES;

}  // namespace crosshead
