// AVX-512 with VNNI: Xeons since Cascade Lake, and AMD since Zen 4.
#include "compiler.h"

namespace crosshead {
namespace {

#include "x86_512.h"

constexpr Feature NEEDS[] = {FMA, F16C, AVX2, AVX512F, AVX512DQ, AVX512BW, AVX512VL, {7, 0, ECX, 11, ZMM}};

inline __m256i sum_fours(__m256i a, __m256i b) { return _mm256_dpbusd_epi32(_mm256_setzero_si256(), a, b); }

#if defined(STANDARD_CXX)
inline void add_fours(Integers& sums, Integers a, Integers b) { sums = _mm512_dpbusd_epi32(sums, a, b); }
inline void add_pairs(Integers& sums, Integers a, Integers b) { sums = _mm512_dpwssd_epi32(sums, a, b); }
#else  // GCC copies the sum to another register and back round the intrinsic
inline void add_fours(Integers& sums, Integers a, Integers b) { asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b)); }
inline void add_pairs(Integers& sums, Integers a, Integers b) { asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b)); }
#endif

#include "x86_vnni.h"

template <Size ROWS, bool NIBBLES>
void multiply(const Tile& tile, TileSums& result) {
    multiply_by<InWholeSums, ROWS, STREAMS, NIBBLES>(tile, result);
}

#include "../vector/all.h"

}  // namespace

extern const Routines avx512_vnni = ROUTINES;

}  // namespace crosshead
