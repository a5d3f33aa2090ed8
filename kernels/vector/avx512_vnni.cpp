// AVX-512 VNNI, whose 8-bit multiply sums in 32 bits.
#include <immintrin.h>
#include <omp.h>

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

#include "common.h"
#include "tile.h"

inline float smallest_step(const float* row, Size depth, Operand) {
    Integers peaks = {};
    for (Size at = 0; at < depth; at += LANES) peaks = larger_bits(peaks, load(row + at));
    return largest_bits(peaks) / STEP_LIMIT;
}

// What the activations' offset adds to each sum, negated.
inline void begin_panel(Tile& tile, const std::int32_t* weight_sums) {
    __builtin_memcpy(tile.starts, weight_sums, PANEL * sizeof *weight_sums);
    for (Size v = 0; v < TILE_VECTORS; ++v) tile.starts[v] *= -OFFSET;
}

constexpr Size STREAMS = GROUP * PANEL / LINE;  // lines of weights that one step reads

template <Size ROWS>
__attribute__((noinline)) void multiply(Tile& tile, TileSums& result) {
    Integers sums[ROWS][TILE_VECTORS];
#pragma GCC unroll 24
    for (Size index = 0; index < ROWS * TILE_VECTORS; ++index) sums[index / 4][index % 4] = tile.starts[index % 4];
    const std::uint8_t* activations = tile.activations;
    const std::int8_t *ahead = tile.ahead, *end = tile.panel + tile.depth * PANEL;
    // Few tiles must each fetch several lines a step. Memory is quickest with those far apart.
    const Size apart = tile.tiles < STREAMS ? tile.depth * PANEL / STREAMS : 0;
    const Size ahead_step = unsigned(apart ? LINE : STREAMS * LINE) / unsigned(tile.tiles);
    for (const std::int8_t* run = tile.panel; run < end; run += RUN * PANEL) {
#pragma GCC unroll 2
        for (Size at = 0; at < RUN; at += GROUP) {
            Integers weights[TILE_VECTORS];
#pragma GCC unroll 4
            for (Size v = 0; v < TILE_VECTORS; ++v) weights[v] = weights_at(run, at, v);
#pragma GCC unroll 6
            for (Size row = 0; row < ROWS; ++row) {
                const Integers repeated = Integers{} + group_at(activations, row, at);
#pragma GCC unroll 4
                for (Size v = 0; v < TILE_VECTORS; ++v) {
                    // In assembly because GCC copies the sum to another register and back round the intrinsic.
                    asm("vpdpbusd %2, %1, %0" : "+v"(sums[row][v]) : "v"(repeated), "v"(weights[v]));
                }
            }
            if (apart) {
                for (Size stream = 1; stream < STREAMS; ++stream) __builtin_prefetch(ahead + stream * apart, 0, 2);
            }
            fetch_ahead(ahead, ahead_step);
        }
        activations += TILE_ROWS * RUN;
    }
    tile.ahead = ahead;
#pragma GCC unroll 24
    for (Size index = 0; index < ROWS * TILE_VECTORS; ++index) result[index / 4][index % 4] = sums[index / 4][index % 4];
}

#include "all.h"

}  // namespace

const Routines avx512_vnni_routines = ROUTINES;

}  // namespace crosshead
