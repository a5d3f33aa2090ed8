// AVX2: int8 weights times 16-bit activations. The 8-bit multiply here saturates silently.
#include <immintrin.h>
#include <omp.h>

#include "../routines.h"

namespace crosshead {
namespace {

constexpr Size LANES = 8;
using Floats = float __attribute__((vector_size(32)));
using Integers = std::int32_t __attribute__((vector_size(32)));

using Quantised = std::int16_t;
constexpr int QUANTISED_LIMIT = 32767;
constexpr int QUANTISED_OFFSET = 0;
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

inline void store_quantised(Quantised* to, Integers x) {
    const __m128i low = _mm256_castsi256_si128(__m256i(x));
    const __m128i high = _mm256_extracti128_si256(__m256i(x), 1);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_packs_epi32(low, high));
}

inline Integers load_weights(const std::int8_t* from) {
    return Integers(_mm256_cvtepi8_epi16(_mm_load_si128(reinterpret_cast<const __m128i*>(from))));
}

inline Integers load_shorts(const std::int16_t* from) {
    return Integers(_mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

// In assembly because the tile needs all sixteen registers, and compilers spill some.
inline void accumulate(Integers& sum, Integers activations, Integers weights) {
    Integers product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(product)
        : "x"(activations), "x"(weights));
}

#include "all.h"

}  // namespace

const Routines avx2_routines = ROUTINES;

}  // namespace crosshead
