// The operations that vector/all.h lists, on 256-bit registers, where they are not x86.h's.
#pragma once

constexpr Size LANES = 8, TILE_VECTORS = 2;
using WideFloats = __m256;
using WideIntegers = __m256i;
#define WIDE(name) _mm256_##name
#define WIDE_BITS(name) _mm256_##name##256

#include "../levels.h"
#include "x86_types.h"

inline bool any_greater(Floats a, Floats b) { return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ)); }
inline Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

inline __m256i first_lanes(Size count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(int(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
inline Floats load_part(const float* from, Size count) { return _mm256_maskload_ps(from, first_lanes(count)); }
inline void store_part(float* to, Floats x, Size count) { _mm256_maskstore_ps(to, first_lanes(count), x); }

inline __m256 folded(Floats x) { return x; }

inline float sum_lanes(Floats x) {
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
}

inline Floats butterflies(Floats x) {
    x = _mm256_fmadd_ps(x, _mm256_setr_ps(1, -1, 1, -1, 1, -1, 1, -1), _mm256_permute_ps(x, 0xb1));
    x = _mm256_fmadd_ps(x, _mm256_setr_ps(1, 1, -1, -1, 1, 1, -1, -1), _mm256_permute_ps(x, 0x4e));
    return _mm256_fmadd_ps(x, _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1), _mm256_permute2f128_ps(x, x, 1));
}

inline __m256i to_bytes(const float* from, float factor) {
    const auto part = [&](Size v) { return _mm256_cvtps_epi32(Floats(_mm256_loadu_ps(from + v * LANES)) * factor); };
    const __m256i mixed = _mm256_packs_epi16(_mm256_packs_epi32(part(0), part(1)), _mm256_packs_epi32(part(2), part(3)));
    return _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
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

// The rows of LEVELS that `choices` name, one for each 16 bytes.
inline __m256i tables_of(const std::uint8_t* choices) {
    const auto table = [choices](int part) { return _mm_load_si128(reinterpret_cast<const __m128i*>(LEVELS[choices[part]])); };
    return _mm256_set_m128i(table(1), table(0));
}

#include "x86.h"
