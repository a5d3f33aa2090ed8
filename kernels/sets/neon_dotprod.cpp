// NEON with the dot-product instructions: Graviton 2, Ampere Altra, Apple's M1, the Raspberry Pi 5.
#include "compiler.h"

namespace crosshead {
namespace {

constexpr ByteOrder ORDER = {GROUP, 0};

#include "neon.h"
#include "neon_product.h"

constexpr Feature NEEDS[] = {DOT_PRODUCT};

template <Size ROWS, bool NIBBLES>
void multiply(const Tile& tile, TileSums& result) {
    multiply_by<ByLanes, ROWS, 1, NIBBLES>(tile, result);
}

#include "../vector/all.h"

}  // namespace

extern const Routines neon_dotprod = ROUTINES;

}  // namespace crosshead
