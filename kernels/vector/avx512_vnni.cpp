// AVX-512 VNNI, whose 8-bit multiply sums in 32 bits.
#include <immintrin.h>

#include "../routines.h"

namespace crosshead {
namespace {

constexpr Size LANES = 16;
using Floats = float __attribute__((vector_size(64)));
using Integers = std::int32_t __attribute__((vector_size(64)));

constexpr Size TILE_VECTORS = 4;

inline Floats splat(float x) { return _mm512_set1_ps(x); }
inline Floats load(const float* from) { return _mm512_loadu_ps(from); }
inline void store(float* to, Floats x) { _mm512_storeu_ps(to, x); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
// Both give `b` where either is NaN.
inline Floats maximum(Floats a, Floats b) { return _mm512_max_ps(a, b); }
inline Floats minimum(Floats a, Floats b) { return _mm512_min_ps(a, b); }
inline Integers nearest(Floats x) { return Integers(_mm512_cvtps_epi32(x)); }
inline bool any_greater(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }

inline __mmask16 first_lanes(Size count) { return __mmask16((1u << count) - 1); }
inline Floats load_part(const float* from, Size count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
inline void store_part(float* to, Floats x, Size count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

inline float sum_lanes(Floats x) { return _mm512_reduce_add_ps(x); }

// The stages of the Hadamard transform whose pairs lie within one vector.
inline Floats butterflies(Floats x) {
    const auto stage = [](Floats own, Floats partner, __mmask16 second_of_pair) -> Floats {
        return _mm512_mask_sub_ps(own + partner, second_of_pair, partner, own);
    };
    x = stage(x, _mm512_permute_ps(x, 0xb1), 0xaaaa);
    x = stage(x, _mm512_permute_ps(x, 0x4e), 0xcccc);
    x = stage(x, _mm512_shuffle_f32x4(x, x, 0xb1), 0xf0f0);
    return stage(x, _mm512_shuffle_f32x4(x, x, 0x4e), 0xff00);
}

inline __m256 folded(Floats x) { return _mm512_castps512_ps256(x) + _mm512_extractf32x8_ps(x, 1); }

// The 32 numbers from `from` on, times `factor`, rounded to bytes.
inline __m256i to_bytes(const float* from, float factor) {
    const auto part = [&](Size v) { return _mm512_cvtsepi32_epi8(__m512i(nearest(load(from + v * LANES) * factor))); };
    return _mm256_set_m128i(part(1), part(0));
}

inline Floats load(const Half* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}

inline void store(Half* to, Floats x) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

inline Integers load_shorts(const std::int16_t* from) {
    return Integers(_mm512_cvtepi16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
}

inline void store_shorts(std::int16_t* to, Integers x) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtsepi32_epi16(__m512i(x)));
}

// Each lane holds two 16-bit numbers, and both products are added to its sum.
inline void add_pairs(Integers& sums, Integers left, Integers right) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
}

// Each 16 bytes of indices look into the table that `table(part)` points to.
template <typename Table>
inline Integers look_up(Table table, Integers indices) {
    __m512i tables = _mm512_broadcast_i32x4(*table(0));
#pragma GCC unroll 3
    for (int part = 1; part < 4; ++part) tables = _mm512_mask_broadcast_i32x4(tables, 15 << 4 * part, *table(part));
    return Integers(_mm512_shuffle_epi8(tables, __m512i(indices)));
}

#include "common.h"
#include "tile.h"

inline float smallest_step(const float* row, Size depth, Operand) {
    Integers peaks = {};
    for (Size at = 0; at < depth; at += LANES) peaks = larger_bits(peaks, load(row + at));
    return largest_bits(peaks) / STEP_LIMIT;
}

// What the weights' offset adds to a row's sums, negated. All its runs share the first start.
inline void note_run(std::int32_t* starts, Size run, __m256i steps) {
    const __m256i parts = _mm256_dpbusd_epi32(__m256i{}, _mm256_set1_epi8(char(OFFSET)), steps);
    __m128i sums = _mm_add_epi32(_mm256_castsi256_si128(parts), _mm256_extracti128_si256(parts, 1));
    sums = _mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0x4e));
    *starts = (run ? *starts : 0) - _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0xb1)));
}

template <Size ROWS, Size STRIPS, bool NIBBLES>
__attribute__((noinline)) void multiply_side_by_side(Tile& tile, TileSums& result) {
    Integers sums[ROWS][STRIPS];
#pragma GCC unroll 24
    for (Size index = 0; index < ROWS * STRIPS; ++index) sums[index / STRIPS][index % STRIPS] = Integers{} + tile.starts[index / STRIPS];
    const std::int8_t* activations = tile.activations;
    const std::uint8_t* ahead = tile.ahead;
    const Size stride = tile.stride, ahead_stride = tile.ahead_stride;
    const Size ahead_step = tile.ahead_bytes / (NIBBLES ? 4 : 8);
    Run<NIBBLES> run = {tile.strip, tile.strip + tile.depth * STRIP / 2};
    for (Size left = tile.depth; left; left -= RUN, run.advance()) {
#pragma GCC unroll 1
        for (Size first = 0; first < RUN; first += 2 * GROUP) {
            const Run<NIBBLES> part = run.from(first);
#pragma GCC unroll 2
            for (Size at = 0; at < 2 * GROUP; at += GROUP) {
                Integers weights[STRIPS];
#pragma GCC unroll 4
                for (Size v = 0; v < STRIPS; ++v) weights[v] = part.weights(v * stride, at, 0);
#pragma GCC unroll 6
                for (Size row = 0; row < ROWS; ++row) {
                    const Integers repeated = Integers{} + group_at(activations, row, first + at);
#pragma GCC unroll 4
                    for (Size v = 0; v < STRIPS; ++v) {
                        // In assembly because GCC copies the sum to another register and back round the intrinsic.
                        asm("vpdpbusd %1, %2, %0" : "+v"(sums[row][v]) : "v"(repeated), "v"(weights[v]));
                    }
                }
                if (NIBBLES && !at) continue;
#pragma GCC unroll 4
                for (Size v = 0; v < STRIPS; ++v) fetch(ahead + v * ahead_stride);
                ahead += ahead_step;
            }
        }
        activations += TILE_ROWS * RUN;
    }
    tile.ahead = ahead;
#pragma GCC unroll 24
    for (Size index = 0; index < ROWS * STRIPS; ++index) result[index / STRIPS][index % STRIPS] = sums[index / STRIPS][index % STRIPS];
}

template <Size ROWS, bool NIBBLES>
void multiply(Tile& tile, TileSums& result) {
    constexpr void (*WAYS[])(Tile&, TileSums&) = {multiply_side_by_side<ROWS, 1, NIBBLES>, multiply_side_by_side<ROWS, 2, NIBBLES>,
                                                  multiply_side_by_side<ROWS, 3, NIBBLES>, multiply_side_by_side<ROWS, 4, NIBBLES>};
    WAYS[tile.strips - 1](tile, result);
}

#include "all.h"

}  // namespace

const Routines avx512_vnni_routines = ROUTINES;

}  // namespace crosshead
