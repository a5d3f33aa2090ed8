// The integer product without VNNI. The 8-bit multiply gives 16-bit sums, and widening each would cost as much
// again. So rows are rounded in steps just coarse enough that sixteen products are sure to add up within 16 bits.
#pragma once

// One 16-bit sum takes every other pair of a run. By Cauchy and Schwarz it is at most the product of
// the two sides' lengths, to each of which rounding adds at most 2: 210 * 156 = 32,760.
constexpr float WEIGHTS_LENGTH = 208, ACTIVATIONS_LENGTH = 154;

inline float smallest_step(const float* row, Size depth, Operand operand) {
    Integers peaks = {};
    __m128 squares = _mm_setzero_ps();
    for (const float* run = row; run < row + depth; run += RUN) {
        Floats sum = {};
#pragma GCC unroll 4
        for (Size at = 0; at < RUN; at += LANES) {
            const Floats x = load(run + at);
            sum = multiply_add(x, x, sum);
            peaks = larger_bits(peaks, x);
            // The instruction itself adds two products and saturates: 255 * 128 is the most it holds.
            if (operand == Operand::activations) peaks = larger_bits(peaks, x + Floats(WIDE(permute_ps)(x, 0xb1)));
        }
        squares = _mm_max_ps(squares, halves_added(folded(sum + Floats(WIDE(permute_ps)(sum, 0xb1)))));
    }
    const float length = sqrtf(_mm_cvtss_f32(_mm_max_ps(squares, _mm_movehl_ps(squares, squares))));
    const float by_length = length / (operand == Operand::weights ? WEIGHTS_LENGTH : ACTIVATIONS_LENGTH);
    const float by_peak = largest_bits(peaks) / STEP_LIMIT;
    return by_length > by_peak ? by_length : by_peak;
}

// What the weights' sign bit adds to each 16-bit sum of a run, negated. With that as their start, the
// sums may wrap on the way but end at their true values.
inline void note_run(std::int32_t* starts, Size run, Bytes steps) {
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(char(ORDER.sign)), steps);
    __m128i sums = _mm_add_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
    sums = _mm_add_epi16(sums, _mm_shuffle_epi32(sums, 0x4e));
    sums = _mm_add_epi16(sums, _mm_shuffle_epi32(sums, 0xb1));
    starts[run * TILE_ROWS] = _mm_cvtsi128_si32(_mm_sub_epi16(_mm_setzero_si128(), sums));
}

#if defined(STANDARD_CXX)

inline void add_pairs(Integers& sums, Integers a, Integers b) { sums += Integers(WIDE(madd_epi16)(a, b)); }
inline Integers repeat(const Group& group) { return group; }
inline Integers products_plus(Integers start, Integers weights, Integers inputs) {
    return WIDE(add_epi16)(start, WIDE(maddubs_epi16)(weights, inputs));
}
inline void add_products(Integers& sums, Integers weights, Integers inputs) { sums = products_plus(sums, weights, inputs); }
inline void add_widened(Integers& total, Integers sums, Integers ones) { add_pairs(total, sums, ones); }

#else  // in assembly and in this order, because a tile needs nearly every register and compilers spill some

ALWAYS_INLINE void add_pairs(Integers& sums, Integers a, Integers b) {
    Integers products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(a), "v"(b));
}

ALWAYS_INLINE Integers repeat(const Group& group) {
    Integers repeated;
    asm volatile("vpbroadcastd %1, %0" : "=v"(repeated) : "m"(group));
    return repeated;
}

ALWAYS_INLINE Integers products_plus(Integers start, Integers weights, Integers inputs) {
    Integers sums;
    asm volatile("vpmaddubsw %1, %2, %0\n\tvpaddw %3, %0, %0" : "=&v"(sums) : "v"(inputs), "v"(weights), "v"(start));
    return sums;
}

ALWAYS_INLINE void add_products(Integers& sums, Integers weights, Integers inputs) {
    Integers products;
    asm volatile("vpmaddubsw %2, %3, %1\n\tvpaddw %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(inputs), "v"(weights));
}

ALWAYS_INLINE void add_widened(Integers& total, Integers sums, Integers ones) {
    asm volatile("vpmaddwd %2, %0, %0\n\tvpaddd %1, %0, %0\n\tvmovaps %0, %1" : "+v"(sums), "+m"(total) : "v"(ones));
}

#endif

// Adds one run's products to `result`, for strips that lie `stride` apart. Calls `fetch(at)` after each group.
template <Size ROWS, Size STRIPS, bool NIBBLES, typename Fetch>
ALWAYS_INLINE void multiply_run(const std::int8_t* activations, const std::int32_t* starts, Run<NIBBLES> run, Size stride,
                                Integers* result, Fetch fetch) {
    constexpr Size VECTORS = STRIPS * STRIP_VECTORS;
    Integers sums[ROWS][VECTORS];
#pragma GCC unroll 8
    for (Size at = 0; at < RUN; at += GROUP) {
        Integers weights[VECTORS];
#pragma GCC unroll 4
        for (Size v = 0; v < VECTORS; ++v) weights[v] = run.weights(v / STRIP_VECTORS * stride, at, v % STRIP_VECTORS * LANES);
#pragma GCC unroll 6
        for (Size row = 0; row < ROWS; ++row) {
            const Integers inputs = repeat(group_at(activations, row, at)), start = at ? inputs : repeat(starts[row]);
#pragma GCC unroll 4
            for (Size v = 0; v < VECTORS; ++v) {
                if (at) add_products(sums[row][v], weights[v], inputs);
                else sums[row][v] = products_plus(start, weights[v], inputs);
            }
        }
        fetch(at);
    }
    static constexpr Group TWO_ONES = 0x10001;
    const Integers ones = repeat(TWO_ONES);
#pragma GCC unroll 24
    for (Size index = 0; index < ROWS * VECTORS; ++index) {
        add_widened(result[index / VECTORS * SUMS_ROW + index % VECTORS], sums[index / VECTORS][index % VECTORS], ones);
    }
}
