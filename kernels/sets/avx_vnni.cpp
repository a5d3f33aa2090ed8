// VNNI on 256-bit registers: Intel's laptops and desktops since Alder Lake.
#include "compiler.h"

namespace crosshead {
namespace {

#include "x86_256.h"

constexpr Feature NEEDS[] = {FMA, F16C, AVX2, {7, 1, EAX, 4, YMM}};

inline __m256i sum_fours(__m256i a, __m256i b) { return _mm256_dpbusd_avx_epi32(_mm256_setzero_si256(), a, b); }

#if defined(STANDARD_CXX)
inline void add_fours(Integers& sums, Integers a, Integers b) { sums = _mm256_dpbusd_avx_epi32(sums, a, b); }
inline void add_pairs(Integers& sums, Integers a, Integers b) { sums = _mm256_dpwssd_avx_epi32(sums, a, b); }
#else  // GCC copies the sum round the intrinsic. Without {vex}, these would be AVX-512's.
inline void add_fours(Integers& sums, Integers a, Integers b) { asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b)); }
inline void add_pairs(Integers& sums, Integers a, Integers b) { asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b)); }
#endif

#include "x86_vnni.h"

// As many strips at once as sixteen registers allow.
template <Size ROWS, bool NIBBLES>
void multiply(const Tile& tile, TileSums& result) {
    multiply_by<InWholeSums, ROWS, ROWS == 1 ? 4 : ROWS == 2 ? 2 : 1, NIBBLES>(tile, result);
}

#include "../vector/all.h"

}  // namespace

extern const Routines avx_vnni = ROUTINES;

}  // namespace crosshead
