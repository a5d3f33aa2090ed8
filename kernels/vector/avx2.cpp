// AVX2. Its 8-bit multiply gives 16-bit sums, and widening each would cost as much again. So rows are
// rounded in steps just coarse enough that sixteen products are sure to add up within 16 bits.
#include <immintrin.h>
#include <omp.h>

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

#include "common.h"
#include "tile.h"

// One 16-bit sum takes every other pair of a run. By Cauchy and Schwarz it is at most the product of
// the two sides' lengths, to each of which rounding adds at most 2: 210 * 156 = 32,760.
constexpr float ACTIVATIONS_LENGTH = 208, WEIGHTS_LENGTH = 154;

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
            if (operand == Operand::weights) peaks = larger_bits(peaks, x + Floats(_mm256_permute_ps(x, 0xb1)));
        }
        sum += Floats(_mm256_permute_ps(sum, 0xb1));
        squares = larger_bits(squares, sum + Floats(_mm256_permute2f128_ps(sum, sum, 1)));
    }
    const float length = __builtin_sqrtf(largest_bits(squares));
    const float by_length = length / (operand == Operand::weights ? WEIGHTS_LENGTH : ACTIVATIONS_LENGTH);
    const float by_peak = largest_bits(peaks) / STEP_LIMIT;
    return by_length > by_peak ? by_length : by_peak;
}

// Four fetches a run, in `begin_panel` and in each tile.
inline Size step_ahead(Size tiles) { return unsigned(RUN * PANEL / 4) / unsigned(tiles + 1); }

// What the activations' offset adds to each 16-bit sum, negated. With that as their start, the sums
// may wrap on the way but end at their true values.
inline void begin_panel(Tile& tile, const std::int32_t*) {
    Integers* starts = tile.starts;
    const Size ahead_step = step_ahead(tile.tiles);
    const __m256i offset = _mm256_set1_epi8(char(OFFSET));
    for (const std::int8_t* run = tile.panel; run < tile.panel + tile.depth * PANEL; run += RUN * PANEL) {
        __m256i sums[TILE_VECTORS] = {};
#pragma GCC unroll 8
        for (Size at = 0; at < RUN; at += GROUP) {
            for (Size v = 0; v < TILE_VECTORS; ++v) {
                sums[v] = _mm256_sub_epi16(sums[v], _mm256_maddubs_epi16(offset, __m256i(weights_at(run, at, v))));
            }
            if (at % (2 * GROUP)) fetch_ahead(tile.ahead, ahead_step);
        }
        for (Size v = 0; v < TILE_VECTORS; ++v) *starts++ = Integers(sums[v]);
    }
}

// In assembly because the tile needs all sixteen registers, and compilers spill some.
template <Size ROWS>
__attribute__((noinline)) void multiply(Tile& tile, TileSums& result) {
    for (Size row = 0; row < ROWS; ++row) result[row][0] = result[row][1] = Integers{};
    const Integers* starts = tile.starts;
    const std::uint8_t* activations = tile.activations;
    const std::int8_t *ahead = tile.ahead, *end = tile.panel + tile.depth * PANEL;
    const Size ahead_step = step_ahead(tile.tiles);
    for (const std::int8_t* run = tile.panel; run < end; run += RUN * PANEL) {
        Integers sums[ROWS][TILE_VECTORS];
#pragma GCC unroll 8
        for (Size at = 0; at < RUN; at += GROUP) {
            const Integers weights[] = {weights_at(run, at, 0), weights_at(run, at, 1)};
#pragma GCC unroll 6
            for (Size row = 0; row < ROWS; ++row) {
                Integers repeated, product;
                asm volatile("vpbroadcastd %1, %0" : "=x"(repeated) : "m"(group_at(activations, row, at)));
#pragma GCC unroll 2
                for (Size v = 0; v < TILE_VECTORS; ++v) {
                    if (at == 0) {
                        asm volatile("vpmaddubsw %2, %1, %0\n\tvpaddw %3, %0, %0"
                                     : "=&x"(sums[row][v])
                                     : "x"(repeated), "x"(weights[v]), "m"(starts[v]));
                    } else {
                        asm volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                                     : "+x"(sums[row][v]), "=&x"(product)
                                     : "x"(repeated), "x"(weights[v]));
                    }
                }
            }
            if (at % (2 * GROUP)) fetch_ahead(ahead, ahead_step);
        }
        static const Integers ONES = Integers{} + 0x10001;
#pragma GCC unroll 12
        for (Size index = 0; index < ROWS * TILE_VECTORS; ++index) {
            asm volatile("vpmaddwd %2, %0, %0\n\tvpaddd %1, %0, %0\n\tvmovdqa %0, %1"
                         : "+x"(sums[index / 2][index % 2]), "+m"(result[index / 2][index % 2])
                         : "m"(ONES));
        }
        activations += TILE_ROWS * RUN;
        starts += TILE_VECTORS;
    }
    tile.ahead = ahead;
}

#include "all.h"

}  // namespace

const Routines avx2_routines = ROUTINES;

}  // namespace crosshead
