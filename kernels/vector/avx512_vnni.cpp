// AVX-512 VNNI: int8 weights times 8-bit activations, which the instruction wants unsigned.
#include <immintrin.h>
#include <omp.h>

#include "../routines.h"

namespace crosshead {
namespace {

constexpr Size LANES = 16;
using Floats = float __attribute__((vector_size(64)));
using Integers = std::int32_t __attribute__((vector_size(64)));

using Quantised = std::uint8_t;
constexpr int QUANTISED_LIMIT = 127;
constexpr int QUANTISED_OFFSET = 128;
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

inline void store_quantised(Quantised* to, Integers x) {
    const __m128i bytes = _mm512_cvtepi32_epi8(__m512i(x + QUANTISED_OFFSET));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bytes);
}

inline Integers load_weights(const std::int8_t* from) { return Integers(_mm512_load_si512(from)); }

inline Integers load_shorts(const std::int16_t* from) {
    return Integers(_mm512_cvtepi16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
}

// In assembly because GCC copies the sum to another register and back round the intrinsic.
inline void accumulate(Integers& sum, Integers activations, Integers weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(activations), "v"(weights));
}

#include "all.h"

}  // namespace

const Routines avx512_vnni_routines = ROUTINES;

}  // namespace crosshead
