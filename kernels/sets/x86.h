// The operations that vector/all.h lists, where both widths of x86 registers have them alike.
#pragma once

constexpr int YMM = 0x06, ZMM = 0xe6;
constexpr Feature FMA = {1, 0, ECX, 12, YMM}, F16C = {1, 0, ECX, 29, YMM}, AVX2 = {7, 0, EBX, 5, YMM};
constexpr Feature AVX512F = {7, 0, EBX, 16, ZMM}, AVX512DQ = {7, 0, EBX, 17, ZMM};
constexpr Feature AVX512BW = {7, 0, EBX, 30, ZMM}, AVX512VL = {7, 0, EBX, 31, ZMM};

constexpr ByteOrder ORDER = {GROUP, 128};
#define HAS_PAIRS 1
using Bytes = __m256i;

inline Floats splat(float x) { return WIDE(set1_ps)(x); }
inline Floats load(const float* from) { return WIDE(loadu_ps)(from); }
inline void store(float* to, Floats x) { WIDE(storeu_ps)(to, x); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return WIDE(fmadd_ps)(a, b, c); }
inline void add_times(Floats& sums, Floats x, float factor) { sums = multiply_add(splat(factor), x, sums); }
inline Floats maximum(Floats a, Floats b) { return WIDE(max_ps)(a, b); }
inline Floats minimum(Floats a, Floats b) { return WIDE(min_ps)(a, b); }
inline Integers maximum(Integers a, Integers b) { return Integers(WIDE(max_epi32)(WideIntegers(a), WideIntegers(b))); }
inline Integers nearest(Floats x) { return Integers(WIDE(cvtps_epi32)(x)); }
inline Floats to_floats(Integers x) { return WIDE(cvtepi32_ps)(WideIntegers(x)); }

inline __m128 halves_added(__m256 x) { return _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1)); }

inline float largest_lane(Floats x) {
    __m128 parts[LANES / 4];
    memcpy(parts, &x, sizeof x);
    for (Size part = 1; part < LANES / 4; ++part) parts[0] = _mm_max_ps(parts[0], parts[part]);
    parts[0] = _mm_max_ps(parts[0], _mm_movehl_ps(parts[0], parts[0]));
    return _mm_cvtss_f32(_mm_max_ss(parts[0], _mm_movehdup_ps(parts[0])));
}

inline void store_four_sums(float* to, const Floats (&x)[4]) {
    _mm_storeu_ps(to, halves_added(_mm256_hadd_ps(_mm256_hadd_ps(folded(x[0]), folded(x[1])), _mm256_hadd_ps(folded(x[2]), folded(x[3])))));
}

inline void transpose_four(const float* const (&lines)[4], Size at, float* to, Size stride) {
    __m128 square[4];
    for (Size line = 0; line < 4; ++line) square[line] = _mm_loadu_ps(lines[line] + at);
    _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
    for (Size line = 0; line < 4; ++line) _mm_storeu_ps(to + line * stride, square[line]);
}

inline Integers look_up(const std::uint8_t* choices, Integers bytes, bool high) {
    const Bits indices = (high ? Bits(bytes) >> 4 : Bits(bytes)) & 0x0f0f0f0f;
    return Integers(WIDE(shuffle_epi8)(tables_of(choices), WideIntegers(indices)));
}

inline std::uint32_t lowest_of_eight(const std::uint16_t* numbers) {
    return _mm_cvtsi128_si32(_mm_minpos_epu16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(numbers))));
}

inline void floor_eight(const float* from, float scale, float shift, std::uint8_t* to) {
    const __m256 scaled = _mm256_mul_ps(_mm256_loadu_ps(from), _mm256_set1_ps(scale));
    const __m256i whole = _mm256_cvttps_epi32(_mm256_add_ps(scaled, _mm256_set1_ps(shift)));
    const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packus_epi16(shorts, shorts));
}

inline float column_product(const float* row, const std::uint8_t* column, Size depth) {
    __m128 sums[4] = {};
    for (Size start = 0; start < depth; start += 4 * GROUP) {
#pragma GCC unroll 4
        for (Size part = 0; part < 4; ++part) {
            const Size at = start + part * GROUP;
            const __m128 steps = _mm_cvtepi32_ps(_mm_cvtepu8_epi32(_mm_loadu_si32(column + at * STRIP)));
            sums[part] = _mm_fmadd_ps(_mm_sub_ps(steps, _mm_set1_ps(ORDER.sign)), _mm_loadu_ps(row + at), sums[part]);
        }
    }
    float sum[4];
    _mm_storeu_ps(sum, _mm_add_ps(_mm_add_ps(_mm_add_ps(sums[0], sums[1]), sums[2]), sums[3]));
    return sum[0] + sum[1] + sum[2] + sum[3];
}

#include "../vector/common.h"
#include "../vector/tile.h"

// A tile's activations are (depth / RUN, TILE_ROWS, RUN).
inline const Group& group_at(const std::int8_t* run, Size row, Size input) {
    return *reinterpret_cast<const Group*>(run + row * RUN + input);
}

// What undoes the weights' sign bit. x86_vnni.h or x86_short_sums.h defines it.
inline void note_run(std::int32_t* starts, Size run, Bytes steps);

inline void keep_run(std::int8_t* activations, std::int32_t* starts, Size row, Size at, Bytes steps) {
    _mm256_store_si256(reinterpret_cast<__m256i*>(activations + at * TILE_ROWS + row * RUN), steps);
    note_run(starts + row, at / RUN, steps);
}
