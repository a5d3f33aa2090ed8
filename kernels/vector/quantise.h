// Rotate, then round. A few huge channels would leave no precision for the others, so each row is
// first multiplied by a matrix R that spreads every channel over all. Weights get the same treatment,
// and as R Rᵀ is a multiple of the identity, the product changes only by that factor.
#pragma once

// Random signs, or the mean of a row, as after a ReLU, would gather in one channel.
struct Signs {
    float values[2 * BLOCK];
    constexpr Signs() : values() {
        std::uint32_t state = 1;
        for (float& value : values) state = state * 1664525 + 1013904223, value = state >> 31 ? -1 : 1;
    }
};
constexpr Signs SIGNS;

// A Hadamard transform within each block.
inline void rotate_blocks(const float* row, Size count, float* rotated) {
    constexpr Size VECTORS = BLOCK / LANES;
    for (Size start = 0; start < count; start += BLOCK) {
        const float* signs = SIGNS.values + start / BLOCK * 24 % BLOCK;
        if (count - start < BLOCK) {
            for (Size at = start; at < start + BLOCK; ++at) rotated[at] = at < count ? row[at] : 0;
            row = rotated;
        }
        Floats block[VECTORS];
#pragma GCC unroll 16
        for (Size v = 0; v < VECTORS; ++v) block[v] = butterflies(load(row + start + v * LANES) * load(signs + v * LANES));
#pragma GCC unroll 4
        for (int stage = 0; stage < __builtin_ctz(VECTORS); ++stage) {
#pragma GCC unroll 16
            for (Size v = 0; v < VECTORS; ++v) {
                const Size partner = v | Size(1) << stage;
                if (partner == v) continue;
                const Floats sum = block[v] + block[partner];
                block[partner] = block[v] - block[partner];
                block[v] = sum;
            }
        }
#pragma GCC unroll 16
        for (Size v = 0; v < VECTORS; ++v) store(rotated + start + v * LANES, block[v]);
    }
}

// The highest power of two that divides the depth: how far the Hadamard transform reaches, and the
// factor by which a product grows.
inline Size reach_of(Size depth) { return depth & -depth; }

inline void rotate(const float* row, Size count, float* rotated) {
    const Size depth = round_up(count, BLOCK), reach = reach_of(depth);
    rotate_blocks(row, count, rotated);
    for (Size span = BLOCK; span < reach; span *= 2) {
        for (float* pair = rotated; pair < rotated + depth; pair += 2 * span) {
#pragma GCC unroll 4
            for (Size at = 0; at < span; at += LANES) {
                const Floats first = load(pair + at), second = load(pair + span + at);
                store(pair + at, first + second), store(pair + span + at, first - second);
            }
        }
    }
    // An odd number of parts is left, as 3 in 768. A reflection in their mean mixes those.
    const float share = -2.0f * reach / depth;
    constexpr Size VECTORS = 8;
    for (Size at = 0; reach < depth && at < reach; at += VECTORS * LANES) {
        Floats sums[VECTORS] = {};
        for (Size part = at; part < depth; part += reach) {
#pragma GCC unroll 8
            for (Size v = 0; v < VECTORS; ++v) sums[v] += load(rotated + part + v * LANES);
        }
        for (Size part = at; part < depth; part += reach) {
#pragma GCC unroll 8
            for (Size v = 0; v < VECTORS; ++v) {
                float* own = rotated + part + v * LANES;
                store(own, multiply_add(sums[v], splat(share), load(own)));
            }
        }
    }
}

// Rotates and rounds one row, hands each run of bytes to `keep`, and returns the value of one step.
template <typename Keep>
inline float round_row(const float* row, Size count, Operand operand, float* rotated, Keep keep) {
    const Size depth = round_up(count, BLOCK);
    rotate(row, count, rotated);
    const float step = smallest_step(rotated, depth, operand);
    const float factor = step > 1e-18f ? 1 / step : 0;  // a row too small to square counts as zeros
    for (Size at = 0; at < depth; at += RUN) keep(at, to_bytes(rotated + at, factor));
    return step;
}

float quantise(const float* row, Size count, Operand operand, float* rotated, std::int8_t* steps) {
    return round_row(row, count, operand, rotated, [steps](Size at, __m256i bytes) {
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(steps + at), bytes);
    });
}

// Stores weights in the order in which a tile reads them.
void pack(const Team& team, const void* weight, bool bfloat16, const Weights& packed) {
    const Size depth = round_up(packed.inputs, BLOCK);
    float* scratch = reserve<float>(team, team.threads * 3 * depth);
#pragma omp parallel for num_threads(team.threads) schedule(static, PANEL)
    for (Size output = 0; output < packed.outputs; ++output) {
        float* rotated = scratch + omp_get_thread_num() * 3 * depth;
        auto* steps = reinterpret_cast<std::int8_t*>(rotated + depth);
        float* row = rotated + 2 * depth;
        const Size inputs = packed.inputs;
        if (bfloat16) {  // which is the upper half of a float
            const auto* halves = static_cast<const std::uint16_t*>(weight) + output * inputs;
            for (Size at = 0; at < inputs; ++at) row[at] = __builtin_bit_cast(float, std::uint32_t(halves[at]) << 16);
        } else {
            __builtin_memcpy(row, static_cast<const float*>(weight) + output * inputs, inputs * sizeof(float));
        }
        for (Size index = 0; index < packed.outliers; ++index) {
            float& outlier = row[packed.outlier_inputs[index]];
            store(packed.outlier_weights + (output / PANEL * packed.outliers + index) * PANEL + output % PANEL, splat(outlier), 1);
            outlier = 0;
        }
        const float step = quantise(row, packed.inputs, Operand::weights, rotated, steps);
        std::int8_t* column = packed.panels + output / PANEL * PANEL * depth + output % PANEL * GROUP;
        for (Size at = 0; at < depth; at += GROUP) __builtin_memcpy(column + at * PANEL, steps + at, GROUP);
        std::int32_t sum = 0;
        for (Size at = 0; at < depth; ++at) sum += steps[at];
        packed.scales[output] = step / reach_of(depth);
        packed.sums[output] = sum;
    }
}
