// activation(x Wᵀ + b), with the product in exact integer arithmetic.
#pragma once

constexpr Size BAND_BYTES = 192 * 1024;  // of activations: they stay in the level-2 cache
constexpr Size FEW_ROWS = 8 * TILE_ROWS;

constexpr void (*MULTIPLY[])(Tile&, TileSums&) = {multiply<1>, multiply<2>, multiply<3>,
                                                  multiply<4>, multiply<5>, multiply<6>};

// The bias plus the outliers' products, for a tile's rows and one vector of outputs.
inline void add_outliers(const Weights& weights, Size column, const float* inputs, Floats (&sums)[TILE_ROWS]) {
    const Size count = weights.outliers;
    const Half* own = weights.outlier_weights + column / PANEL * count * PANEL + column % PANEL;
    for (Floats& sum : sums) sum = load(weights.bias + column);
    for (Size index = 0; index < count; ++index) {
        const Floats weight = load(own + index * PANEL);
#pragma GCC unroll 6
        for (Size row = 0; row < TILE_ROWS; ++row) sums[row] = multiply_add(splat(inputs[row * count + index]), weight, sums[row]);
    }
}

// Back to real numbers, then bias, activation and residual, while the sums are still at hand.
template <Activation ACTIVATION, bool OUTLIERS>
void finish(const TileSums& sums, Size first_row, Size rows, const float* steps, const Weights& weights,
            Size first_output, const LinearJob& job, const float* outliers) {
    const Size outputs = weights.outputs;
    const Combine combine = job.combine;
    const float* other = job.other;
    float* output = job.output;
    for (Size v = 0; v < TILE_VECTORS; ++v) {
        const Size column = first_output + v * LANES, left = outputs - column;
        if (left <= 0) break;
        const Floats scales = load(weights.scales + column), bias = load(weights.bias + column);
        Floats starts[TILE_ROWS];
        if (OUTLIERS) add_outliers(weights, column, outliers + first_row * weights.outliers, starts);
        for (Size row = 0, at = first_row * outputs + column; row < rows; ++row, at += outputs) {
            Floats x = multiply_add(to_floats(sums[row][v]), scales * steps[first_row + row], OUTLIERS ? starts[row] : bias);
            x = activate(x, ACTIVATION);
            if (combine == Combine::add) x += load(other + at, left);
            if (combine == Combine::multiply) x *= load(other + at, left);
            store(output + at, x, left);
        }
    }
}

template <bool OUTLIERS>
constexpr decltype(&finish<Activation::none, false>) FINISH[] = {
    finish<Activation::none, OUTLIERS>,      finish<Activation::relu, OUTLIERS>, finish<Activation::gelu, OUTLIERS>,
    finish<Activation::gelu_tanh, OUTLIERS>, finish<Activation::silu, OUTLIERS>, finish<Activation::tanh, OUTLIERS>};

inline const std::int8_t* panel_at(const Weights& weights, Size panel) {
    return weights.panels + panel * PANEL * round_up(weights.inputs, BLOCK);
}

inline Size share_start(const Weights& weights, Size thread, Size threads) {
    return divide_up(weights.outputs, PANEL) * thread / threads;
}

void linear(const Team& team, const Weights& weights, const LinearJob& job) {
    const Size rows = job.rows, depth = round_up(weights.inputs, BLOCK);
    const Size padded = round_up(rows, TILE_ROWS), share = depth + depth / RUN * PANEL;
    float* scratch = reserve<float>(team, team.threads * share + padded * depth / 4 + rows + padded * weights.outliers);
    auto* activations = reinterpret_cast<std::uint8_t*>(scratch + team.threads * share);
    float* steps = reinterpret_cast<float*>(activations + padded * depth);
    float* outliers = steps + rows;
    for (Size at = rows * weights.outliers; at < padded * weights.outliers; ++at) outliers[at] = 0;
    const auto finish_tile = (weights.outliers ? FINISH<true> : FINISH<false>)[int(job.activation)];

    const Size band = round_up(divide_up(rows, divide_up(rows * depth, BAND_BYTES)), TILE_ROWS);
    const Size panels = divide_up(weights.outputs, PANEL), pieces = divide_up(rows, band) * panels;

#pragma omp parallel num_threads(team.threads)
    {
        float* rotated = scratch + omp_get_thread_num() * share;
#pragma omp for schedule(static)
        for (Size row = 0; row < rows; ++row) {
            std::uint8_t* own = activations + row / TILE_ROWS * TILE_ROWS * depth + row % TILE_ROWS * RUN;
            const auto keep = [own](Size at, __m256i bytes) {
                _mm256_store_si256(reinterpret_cast<__m256i*>(own + at * TILE_ROWS), bytes ^ _mm256_set1_epi8(char(OFFSET)));
            };
            const float* input = job.input.data + row * job.input.stride;
            if (weights.outliers) input = static_cast<float*>(__builtin_memcpy(rotated, input, weights.inputs * sizeof(float)));
            for (Size index = 0; index < weights.outliers; ++index) {
                float& outlier = rotated[weights.outlier_inputs[index]];
                outliers[row * weights.outliers + index] = outlier, outlier = 0;
            }
            steps[row] = round_row(input, weights.inputs, Operand::activations, rotated, keep);
        }
        const auto work = [&](Size first, Size end, Size panel, const std::int8_t* ahead) {
            Tile tile = {nullptr, panel_at(weights, panel), depth, reinterpret_cast<Integers*>(rotated + depth),
                         ahead, divide_up(end - first, TILE_ROWS)};
            begin_panel(tile, weights.sums + panel * PANEL);
            for (Size row = first; row < end; row += TILE_ROWS) {
                const Size count = least(TILE_ROWS, end - row);
                TileSums sums;
                tile.activations = activations + row * depth;
                for (Size own = row; own < row + count; ++own) {
                    __builtin_prefetch(job.output + own * weights.outputs + panel * PANEL, 1);
                    if (job.other) __builtin_prefetch(job.other + own * weights.outputs + panel * PANEL);
                }
                MULTIPLY[count - 1](tile, sums);
                finish_tile(sums, row, count, steps, weights, panel * PANEL, job, outliers);
            }
        };
        if (rows <= FEW_ROWS) {
            // Memory is the limit. With fixed shares, each thread knows what to fetch for itself.
            const Size thread = omp_get_thread_num(), threads = omp_get_num_threads();
            const Size end = share_start(weights, thread + 1, threads);
            const Weights& next = job.next ? *job.next : weights;
            const std::int8_t* after = panel_at(next, job.next ? share_start(next, thread, threads) : most(end - 1, 0));
            for (Size panel = share_start(weights, thread, threads); panel < end; ++panel) {
                work(0, rows, panel, panel + 1 < end ? panel_at(weights, panel + 1) : after);
            }
        } else {
#pragma omp for schedule(guided) nowait
            for (Size piece = 0; piece < pieces; ++piece) {
                const Size first = piece / panels * band, panel = piece % panels;
                work(first, least(first + band, rows), panel, panel_at(weights, (panel + 1) % panels));
            }
        }
    }
}
