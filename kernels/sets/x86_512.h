// The operations that vector/all.h lists, on 512-bit registers, where they are not x86.h's.
#pragma once

constexpr Size LANES = 16, TILE_VECTORS = 4;
using WideFloats = __m512;
using WideIntegers = __m512i;
#define WIDE(name) _mm512_##name
#define WIDE_BITS(name) _mm512_##name##512

#include "../levels.h"
#include "x86_types.h"

inline bool any_greater(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
inline Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}

inline __mmask16 first_lanes(Size count) { return __mmask16((1u << count) - 1); }
inline Floats load_part(const float* from, Size count) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
inline void store_part(float* to, Floats x, Size count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }

inline __m256 folded(Floats x) { return _mm256_add_ps(_mm512_castps512_ps256(x), _mm512_extractf32x8_ps(x, 1)); }

inline float sum_lanes(Floats x) { return _mm512_reduce_add_ps(x); }

inline Floats butterflies(Floats x) {
    const auto stage = [](Floats own, Floats partner, __mmask16 second_of_pair) -> Floats {
        return _mm512_mask_sub_ps(own + partner, second_of_pair, partner, own);
    };
    x = stage(x, _mm512_permute_ps(x, 0xb1), 0xaaaa);
    x = stage(x, _mm512_permute_ps(x, 0x4e), 0xcccc);
    x = stage(x, _mm512_shuffle_f32x4(x, x, 0xb1), 0xf0f0);
    return stage(x, _mm512_shuffle_f32x4(x, x, 0x4e), 0xff00);
}

inline __m256i to_bytes(const float* from, float factor) {
    const auto part = [&](Size v) { return _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(Floats(_mm512_loadu_ps(from + v * LANES)) * factor)); };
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

// The rows of LEVELS that `choices` name, one for each 16 bytes.
inline __m512i tables_of(const std::uint8_t* choices) {
    const auto table = [choices](int part) { return _mm_load_si128(reinterpret_cast<const __m128i*>(LEVELS[choices[part]])); };
    __m512i tables = _mm512_broadcast_i32x4(table(0));
#pragma GCC unroll 3
    for (int part = 1; part < 4; ++part) tables = _mm512_mask_broadcast_i32x4(tables, __mmask16(15 << 4 * part), table(part));
    return tables;
}

#include "x86.h"
