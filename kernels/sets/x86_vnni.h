// The integer product with VNNI, whose 8-bit multiply sums in 32 bits. The set defines `sum_fours`,
// which multiplies unsigned bytes by signed ones and sums each four, and `add_fours`, which adds those to a sum.
#pragma once

inline float smallest_step(const float* row, Size depth, Operand) { return step_by_peak(row, depth); }

// What the weights' sign bit adds to a row's sums, negated. All its runs share the first start.
inline void note_run(std::int32_t* starts, Size run, Bytes steps) {
    const __m256i parts = sum_fours(_mm256_set1_epi8(char(ORDER.sign)), steps);
    __m128i sums = _mm_add_epi32(_mm256_castsi256_si128(parts), _mm256_extracti128_si256(parts, 1));
    sums = _mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0x4e));
    *starts = (run ? *starts : 0) - _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0xb1)));
}

template <Size ROWS, Size STRIPS, bool NIBBLES>
struct InWholeSums {
    NEVER_INLINE static void multiply(const Tile& tile, Integers* result) {
        constexpr Size VECTORS = STRIPS * STRIP_VECTORS;
        Integers sums[ROWS][VECTORS];
#pragma GCC unroll 24
        for (Size index = 0; index < ROWS * VECTORS; ++index) sums[index / VECTORS][index % VECTORS] = Integers{} + tile.starts[index / VECTORS];
        const std::int8_t* activations = tile.activations;
        const std::uint8_t* ahead = tile.ahead;
        const Size stride = tile.stride, ahead_stride = tile.ahead_stride;
        const Size ahead_step = tile.ahead_bytes / (NIBBLES ? 4 : 8);
        Run<NIBBLES> run = tile.first_run<NIBBLES>();
        for (Size left = tile.depth; left; left -= RUN, run.advance()) {
#pragma GCC unroll 1
            for (Size first = 0; first < RUN; first += 2 * GROUP) {
                const Run<NIBBLES> part = run.from(first);
#pragma GCC unroll 2
                for (Size at = 0; at < 2 * GROUP; at += GROUP) {
                    Integers weights[VECTORS];
#pragma GCC unroll 8
                    for (Size v = 0; v < VECTORS; ++v) weights[v] = part.weights(v / STRIP_VECTORS * stride, at, v % STRIP_VECTORS * LANES);
#pragma GCC unroll 6
                    for (Size row = 0; row < ROWS; ++row) {
                        const Integers repeated = Integers{} + group_at(activations, row, first + at);
#pragma GCC unroll 8
                        for (Size v = 0; v < VECTORS; ++v) add_fours(sums[row][v], weights[v], repeated);
                    }
                    if (NIBBLES && !at) continue;
#pragma GCC unroll 4
                    for (Size strip = 0; strip < STRIPS; ++strip) PREFETCH_TO_LEVEL_2(ahead + strip * ahead_stride);
                    ahead += ahead_step;
                }
            }
            activations += TILE_ROWS * RUN;
        }
#pragma GCC unroll 24
        for (Size index = 0; index < ROWS * VECTORS; ++index) result[index / VECTORS * SUMS_ROW + index % VECTORS] = sums[index / VECTORS][index % VECTORS];
    }
};
