// AVX-512 without VNNI: Skylake Xeons.
#include "compiler.h"

namespace crosshead {
namespace {

#include "x86_512.h"
#include "x86_short_sums.h"

constexpr Feature NEEDS[] = {FMA, F16C, AVX2, AVX512F, AVX512DQ, AVX512BW, AVX512VL};

template <Size ROWS, Size STRIPS, bool NIBBLES>
struct InShortSums {
    NEVER_INLINE static void multiply(const Tile& tile, Integers* result) {
        for (Size index = 0; index < ROWS * STRIPS; ++index) result[index / STRIPS * SUMS_ROW + index % STRIPS] = Integers{};
        Tile own = tile;
        const Size ahead_step = own.ahead_bytes / (NIBBLES ? 4 : 8);
        const auto fetch = [&](Size at) INLINED_LAMBDA {
            if (NIBBLES && at % (2 * GROUP)) return;
#pragma GCC unroll 4
            for (Size strip = 0; strip < STRIPS; ++strip) PREFETCH_TO_LEVEL_2(own.ahead + strip * own.ahead_stride);
            own.ahead += ahead_step;
        };
        for (Run<NIBBLES> run = own.first_run<NIBBLES>(); own.depth; own.depth -= RUN, run.advance()) {
            multiply_run<ROWS, STRIPS>(own.activations, own.starts, run, own.stride, result, fetch);
            own.activations += TILE_ROWS * RUN, own.starts += TILE_ROWS;
        }
    }
};

template <Size ROWS, bool NIBBLES>
void multiply(const Tile& tile, TileSums& result) {
    multiply_by<InShortSums, ROWS, STREAMS, NIBBLES>(tile, result);
}

#include "../vector/all.h"

}  // namespace

extern const Routines avx512 = ROUTINES;

}  // namespace crosshead
