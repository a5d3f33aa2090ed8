// activation(x Wᵀ + b), with the product in exact integer arithmetic.
#pragma once

constexpr Size TILE_ROWS = 6;
constexpr Size BLOCK_BYTES = 192 * 1024;  // of activations: they stay in the level-2 cache

struct Tile {
    const Quantised* activations;
    Size stride, depth;
    const std::int8_t* panel;
    const std::int8_t* ahead;  // a share of the next panel, fetched while this one is in use
    Size ahead_step;
};

using TileSums = Integers[TILE_ROWS][TILE_VECTORS];

template <Size ROWS>
__attribute__((noinline)) void multiply(const Tile& tile, TileSums& result) {
    Integers sums[ROWS][TILE_VECTORS] = {};
    const std::int8_t *panel = tile.panel, *ahead = tile.ahead;
    const Quantised* activations = tile.activations;
    const Size stride = tile.stride, ahead_step = tile.ahead_step;
#pragma GCC unroll 2
    for (Size left = tile.depth / GROUP; left > 0; --left) {
        Integers weights[TILE_VECTORS];
#pragma GCC unroll 4
        for (Size v = 0; v < TILE_VECTORS; ++v) weights[v] = load_weights(panel + v * LANES * GROUP);
#pragma GCC unroll 6
        for (Size row = 0; row < ROWS; ++row) {
            std::int32_t group;
            __builtin_memcpy(&group, activations + row * stride, sizeof group);
            const Integers repeated = Integers{} + group;
#pragma GCC unroll 4
            for (Size v = 0; v < TILE_VECTORS; ++v) accumulate(sums[row][v], repeated, weights[v]);
        }
        __builtin_prefetch(ahead, 0, 2);
        ahead += ahead_step;
        activations += GROUP;
        panel += PANEL * GROUP;
    }
#pragma GCC unroll 6
    for (Size row = 0; row < ROWS; ++row) {
#pragma GCC unroll 4
        for (Size v = 0; v < TILE_VECTORS; ++v) result[row][v] = sums[row][v];
    }
}

constexpr void (*MULTIPLY[])(const Tile&, TileSums&) = {multiply<1>, multiply<2>, multiply<3>,
                                                        multiply<4>, multiply<5>, multiply<6>};

// Back to real numbers, then bias and activation, while the sums are still at hand.
inline void finish(const TileSums& sums, Size rows, const float* steps, const Weights& weights,
                   Size first_output, Activation activation, float* output) {
    for (Size v = 0; v < TILE_VECTORS; ++v) {
        const Size at = first_output + v * LANES;
        if (at >= weights.outputs) break;
        Integers offset;
        __builtin_memcpy(&offset, weights.sums + at, sizeof offset);
        offset *= QUANTISED_OFFSET;
        const Floats scales = load(weights.scales + at), bias = load(weights.bias + at);
        for (Size row = 0; row < rows; ++row) {
            const Floats x = multiply_add(to_floats(sums[row][v] - offset), scales * steps[row], bias);
            store(output + row * weights.outputs + at, activate(x, activation), weights.outputs - at);
        }
    }
}

void linear(const Team& team, const Weights& weights, Activation activation, Rows input, Size rows,
            float* output) {
    const Size depth = round_up(weights.inputs, ROTATION);
    // One more line, or a tile's rows would compete for the same cache sets.
    const Size row_bytes = depth * sizeof(Quantised) + LINE, stride = row_bytes / sizeof(Quantised);
    float* rotated = reserve<float>(team, team.threads * depth + rows * row_bytes / 4 + rows);
    Quantised* activations = reinterpret_cast<Quantised*>(rotated + team.threads * depth);
    float* steps = reinterpret_cast<float*>(activations + rows * stride);

    const Size block_rows = round_up(divide_up(rows, divide_up(rows * row_bytes, BLOCK_BYTES)), TILE_ROWS);
    const Size panels = divide_up(weights.outputs, PANEL);
    const Size pieces = divide_up(rows, block_rows) * panels;

#pragma omp parallel num_threads(team.threads)
    {
        float* own = rotated + omp_get_thread_num() * depth;
#pragma omp for schedule(static)
        for (Size row = 0; row < rows; ++row) {
            steps[row] = quantise(input.data + row * input.stride, weights.inputs,
                                  weights.activation_limit, own, activations + row * stride);
        }
#pragma omp for schedule(guided) nowait
        for (Size piece = 0; piece < pieces; ++piece) {
            const Size first = piece / panels * block_rows, end = least(first + block_rows, rows);
            const Size panel = piece % panels;
            const Size ahead_step = PANEL * GROUP / divide_up(end - first, TILE_ROWS);
            Tile tile = {nullptr, stride, depth, weights.panels + panel * PANEL * depth,
                         weights.panels + (panel + 1) % panels * PANEL * depth, ahead_step};
            for (Size row = first; row < end; row += TILE_ROWS) {
                const Size count = least(TILE_ROWS, end - row);
                TileSums sums;
                tile.activations = activations + row * stride;
                MULTIPLY[count - 1](tile, sums);
                tile.ahead += ahead_step * (depth / GROUP);
                finish(sums, count, steps + row, weights, panel * PANEL, activation,
                       output + row * weights.outputs);
            }
        }
    }
}
