// NEON with the dot-product instructions: Graviton 2, Ampere Altra, Apple's M1, the Raspberry Pi 5.
#include "compiler.h"

namespace crosshead {
namespace {

constexpr ByteOrder ORDER = {GROUP, 0};

#include "neon.h"
#include "neon_product.h"

constexpr Feature NEEDS[] = {DOT_PRODUCT};

inline void keep_groups(std::uint8_t* to, Size output, Integers first, Integers second) {
    vst1q_u8(to + output * GROUP, vreinterpretq_u8_s32(first));
    vst1q_u8(to + (STRIP + output) * GROUP, vreinterpretq_u8_s32(second));
}

template <Size ROWS, bool NIBBLES>
void multiply(const Tile& tile, TileSums& result) {
    multiply_by<ByLanes, ROWS, 1, NIBBLES>(tile, result);
}

#include "../vector/all.h"

}  // namespace

extern const Routines neon_dotprod = ROUTINES;

}  // namespace crosshead
