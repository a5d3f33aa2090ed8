// Rotate, then round. A few huge channels would leave no precision for the others, so each block
// of channels is first multiplied by a Hadamard matrix H, which spreads them out. Weights get the
// same treatment, and as H Hᵀ = ROTATION · I the product changes only by that factor.
#pragma once

constexpr Size PANEL = TILE_VECTORS * LANES;
constexpr Size GROUP = 4 / sizeof(Quantised);  // inputs that one lane multiplies at once

// Writes the rotated row, padded to whole blocks, and returns its largest magnitude.
inline float rotate(const float* row, Size count, float* rotated) {
    constexpr Size VECTORS = ROTATION / LANES;
    Integers top = {};  // compared as integers, NaN and infinity outrank every number
    for (Size start = 0; start < count; start += ROTATION) {
        Floats block[VECTORS];
#pragma GCC unroll 16
        for (Size v = 0; v < VECTORS; ++v) {
            const Size at = start + v * LANES;
            block[v] = at < count ? butterflies(load(row + at, count - at)) : splat(0);
        }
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
        for (Size v = 0; v < VECTORS; ++v) {
            store(rotated + start + v * LANES, block[v]);
            const Integers bits = Integers(magnitude(block[v]));
            top = bits > top ? bits : top;
        }
    }
    std::int32_t bits = 0;
    for (Size lane = 0; lane < LANES; ++lane) bits = top[lane] > bits ? top[lane] : bits;
    return __builtin_bit_cast(float, bits);
}

// A row too small to invert counts as zeros.
inline float rounding_factor(float peak, int limit) { return peak > 1e-30f ? limit / peak : 0; }

// Quantises one token's activations and returns the value of one step.
inline float quantise(const float* row, Size count, int limit, float* rotated, Quantised* output) {
    const float peak = rotate(row, count, rotated);
    const float factor = rounding_factor(peak, limit);
    for (Size at = 0; at < round_up(count, ROTATION); at += LANES) {
        store_quantised(output + at, nearest(load(rotated + at) * factor));
    }
    return peak / limit;
}

// Stores weights in the order in which a tile reads them: (panel, input / GROUP, PANEL, GROUP).
void pack(const Team& team, const float* weight, const Weights& packed) {
    const Size depth = round_up(packed.inputs, ROTATION);
    float* scratch = reserve<float>(team, team.threads * depth);
#pragma omp parallel for num_threads(team.threads) schedule(static, PANEL)
    for (Size output = 0; output < packed.outputs; ++output) {
        float* rotated = scratch + omp_get_thread_num() * depth;
        const float peak = rotate(weight + output * packed.inputs, packed.inputs, rotated);
        const float factor = rounding_factor(peak, WEIGHT_LIMIT);
        std::int8_t* column = packed.panels + output / PANEL * PANEL * depth + output % PANEL * GROUP;
        Integers sums = {};
        for (Size at = 0; at < depth; at += LANES) {
            // Only a weight that is not finite needs the clamp; its scale then spoils the output.
            const Floats scaled = maximum(load(rotated + at) * factor, splat(-WEIGHT_LIMIT));
            const Integers rounded = nearest(scaled);
            sums += rounded;
            for (Size lane = 0; lane < LANES; ++lane) {
                column[(at + lane / GROUP * GROUP) * PANEL + lane % GROUP] = std::int8_t(rounded[lane]);
            }
        }
        packed.scales[output] = peak / WEIGHT_LIMIT / ROTATION;
        packed.sums[output] = 0;
        for (Size lane = 0; lane < LANES; ++lane) packed.sums[output] += sums[lane];
    }
}
