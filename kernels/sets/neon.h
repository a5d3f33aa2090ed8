// The operations that vector/all.h lists, on NEON. The set defines ORDER first.
#pragma once

#include "../levels.h"

constexpr Feature DOT_PRODUCT = {HWCAP, 20, "hw.optional.arm.FEAT_DotProd"};

constexpr Size LANES = 4, TILE_VECTORS = 4;
#define HAS_PAIRS 0  // NEON multiplies 16-bit numbers no faster than floats
using Floats = float32x4_t;
using Integers = int32x4_t;
using Bits = uint32x4_t;
using Bytes = int8x16x2_t;

inline Floats splat(float x) { return vdupq_n_f32(x); }
inline Floats load(const float* from) { return vld1q_f32(from); }
inline void store(float* to, Floats x) { vst1q_f32(to, x); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
inline Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) { return vbslq_f32(vcltq_f32(a, b), then, otherwise); }
// Neither of NEON's own gives `b` where either is NaN.
inline Floats maximum(Floats a, Floats b) { return if_less(b, a, a, b); }
inline Floats minimum(Floats a, Floats b) { return if_less(a, b, a, b); }
inline Integers maximum(Integers a, Integers b) { return vmaxq_s32(a, b); }
inline Integers nearest(Floats x) { return vcvtnq_s32_f32(x); }
inline Floats to_floats(Integers x) { return vcvtq_f32_s32(x); }
inline bool any_greater(Floats a, Floats b) { return vmaxvq_u32(vcgtq_f32(a, b)); }

// The tiles' multiplies are assembly that no load may cross. Compilers would move a whole turn's
// loads to its start, and then spill sums.
ALWAYS_INLINE void add_times(Floats& sums, Floats x, float factor) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sums) : "w"(x), "w"(factor) : "memory");
}

inline Floats load_part(const float* from, Size count) {
    return Floats{count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

inline void store_part(float* to, Floats x, Size count) {
    if (count > 0) to[0] = x[0];
    if (count > 1) to[1] = x[1];
    if (count > 2) to[2] = x[2];
}

inline float sum_lanes(Floats x) { return vaddvq_f32(x); }
inline float largest_lane(Floats x) { return vmaxvq_f32(x); }

inline void store_four_sums(float* to, const Floats (&x)[4]) { store(to, vpaddq_f32(vpaddq_f32(x[0], x[1]), vpaddq_f32(x[2], x[3]))); }

inline void transpose_four(const float* const (&lines)[4], Size at, float* to, Size stride) {
    const float32x4x2_t even = vzipq_f32(load(lines[0] + at), load(lines[2] + at)), odd = vzipq_f32(load(lines[1] + at), load(lines[3] + at));
    for (Size half = 0; half < 2; ++half) {
        store(to + 2 * half * stride, vzip1q_f32(even.val[half], odd.val[half]));
        store(to + (2 * half + 1) * stride, vzip2q_f32(even.val[half], odd.val[half]));
    }
}

inline Floats butterflies(Floats x) {
    x = multiply_add(x, Floats{1, -1, 1, -1}, vrev64q_f32(x));
    return multiply_add(x, Floats{1, 1, -1, -1}, vextq_f32(x, x, 2));
}

inline Bytes to_bytes(const float* from, float factor) {
    const auto eight = [=](Size at) { return vqmovn_high_s32(vqmovn_s32(nearest(load(from + at) * factor)), nearest(load(from + at + 4) * factor)); };
    return {{vqmovn_high_s16(vqmovn_s16(eight(0)), eight(8)), vqmovn_high_s16(vqmovn_s16(eight(16)), eight(24))}};
}

inline Floats load(const Half* from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
inline void store(Half* to, Floats x) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x))); }
inline Integers load_shorts(const std::int16_t* from) { return vmovl_s16(vld1_s16(from)); }

// The instructions take weights with their signs.
struct SignedLevels {
    alignas(LINE) std::int8_t tables[sizeof LEVELS / 16][16];
    constexpr SignedLevels() : tables() {
        for (std::size_t at = 0; at < sizeof LEVELS; ++at) tables[at / 16][at % 16] = LEVELS[at / 16][at % 16] - OFFSET;
    }
};
constexpr SignedLevels SIGNED_LEVELS;

inline Integers look_up(const std::uint8_t* choices, Integers bytes, bool high) {
    const uint8x16_t both = vreinterpretq_u8_s32(bytes), indices = high ? vshrq_n_u8(both, 4) : vandq_u8(both, vdupq_n_u8(15));
    return vreinterpretq_s32_s8(vqtbl1q_s8(vld1q_s8(SIGNED_LEVELS.tables[*choices]), indices));
}

inline std::uint32_t lowest_of_eight(const std::uint16_t* numbers) {
    const uint16x8_t eight = vld1q_u16(numbers);
    const std::uint16_t lowest = vminvq_u16(eight);
    const uint16x8_t places = vornq_u16(uint16x8_t{0, 1, 2, 3, 4, 5, 6, 7}, vceqq_u16(eight, vdupq_n_u16(lowest)));
    return std::uint32_t(vminvq_u16(places)) << 16 | lowest;
}

inline void floor_eight(const float* from, float scale, float shift, std::uint8_t* to) {
    const auto four = [=](Size at) { return vcvtq_u32_f32(load(from + at) * scale + shift); };
    vst1_u8(to, vqmovn_u16(vqmovn_high_u32(vqmovn_u32(four(0)), four(4))));
}

inline float column_product(const float* row, const std::uint8_t* column, Size depth) {
    Floats sums[2] = {};
    for (Size at = 0; at < depth; at += 8) {
        std::int8_t bytes[8];
        for (Size own = 0; own < 8; own += ORDER.inputs) memcpy(bytes + own, column + (at + own) * STRIP, ORDER.inputs);
        const int16x8_t steps = vmovl_s8(vld1_s8(bytes));
        sums[0] = multiply_add(to_floats(vmovl_s16(vget_low_s16(steps))), load(row + at), sums[0]);
        sums[1] = multiply_add(to_floats(vmovl_high_s16(steps)), load(row + at + 4), sums[1]);
    }
    return sum_lanes(sums[0] + sums[1]);
}

#include "../vector/common.h"
#include "../vector/tile.h"
