// NEON with SMMLA, which multiplies eight inputs of two rows by those of two outputs: Graviton 3 and
// Apple's M2, and later.
#include "compiler.h"

namespace crosshead {
namespace {

constexpr ByteOrder ORDER = {2 * GROUP, 0};

#include "neon.h"
#include "neon_product.h"

constexpr Feature NEEDS[] = {DOT_PRODUCT, {HWCAP2, 13, "hw.optional.arm.FEAT_I8MM"}};

inline void keep_groups(Together<2 * GROUP>, std::uint8_t* to, Size output, Integers first, Integers second) {
    vst1q_u8(to + output * TURN, vreinterpretq_u8_s32(vzip1q_s32(first, second)));
    vst1q_u8(to + (output + 2) * TURN, vreinterpretq_u8_s32(vzip2q_s32(first, second)));
}

ALWAYS_INLINE void add_square(Integers& sums, int8x16_t rows, int8x16_t outputs) {
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(outputs) : "memory");
}

// An odd row's partner is whatever lies there, and its sums are never read.
template <Size ROWS, Size STRIPS, bool NIBBLES>
struct BySquares {
    static_assert(ROWS % 2 == 0 && STRIPS == 1 && !NIBBLES);

    NEVER_INLINE static void multiply(const Tile& tile, Integers* result) {
        constexpr Size DOWN = ROWS / 2, ACROSS = STRIP / 2;
        Integers squares[DOWN][ACROSS];
#pragma GCC unroll 24
        for (Size index = 0; index < DOWN * ACROSS; ++index) squares[index / ACROSS][index % ACROSS] = Integers{};
        by_turns<ROWS, false>(tile, [&](const int8x16_t* pairs, Run<false> run) INLINED_LAMBDA {
#pragma GCC unroll 8
            for (Size across = 0; across < ACROSS; ++across) {
                const int8x16_t weights = vreinterpretq_s8_u8(vld1q_u8(run.numbers + across * 2 * TURN));
#pragma GCC unroll 3
                for (Size down = 0; down < DOWN; ++down) add_square(squares[down][across], pairs[down], weights);
            }
        });
        // Without this, GCC moves a sum to another register and back in every turn.
#pragma GCC unroll 24
        for (Size index = 0; index < DOWN * ACROSS; ++index) asm volatile("" : "+w"(squares[index / ACROSS][index % ACROSS]));
#pragma GCC unroll 12
        for (Size index = 0; index < DOWN * STRIP_VECTORS; ++index) {
            const Size down = index / STRIP_VECTORS, v = index % STRIP_VECTORS;
            const int64x2_t left = vreinterpretq_s64_s32(squares[down][2 * v]), right = vreinterpretq_s64_s32(squares[down][2 * v + 1]);
            result[2 * down * SUMS_ROW + v] = vreinterpretq_s32_s64(vzip1q_s64(left, right));
            result[(2 * down + 1) * SUMS_ROW + v] = vreinterpretq_s32_s64(vzip2q_s64(left, right));
        }
    }
};

// 4-bit weights come out of their tables in the order that SDOT wants.
template <Size ROWS, bool NIBBLES>
void multiply(const Tile& tile, TileSums& result) {
    if constexpr (NIBBLES) multiply_by<ByLanes, ROWS, 1, true>(tile, result);
    else multiply_by<BySquares, ROWS + ROWS % 2, 1, false>(tile, result);
}

#include "../vector/all.h"

}  // namespace

extern const Routines neon_i8mm = ROUTINES;

}  // namespace crosshead
