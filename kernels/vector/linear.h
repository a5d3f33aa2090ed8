// activation(x Wᵀ + b), with the product in exact integer arithmetic.
#pragma once

constexpr Size NIBBLE_ROWS = 3;  // up to here, there are registers to look levels up as they are multiplied
constexpr Size OWN_ROWS = 2;     // up to here, each thread rounds them all, which is quicker than waiting

using Multiply = void (*)(Tile&, TileSums&);

template <Size STRIPS>
constexpr Multiply MULTIPLY[] = {
    multiply<1, STRIPS, false>, multiply<2, STRIPS, false>, multiply<3, STRIPS, false>,
    multiply<4, STRIPS, false>, multiply<5, STRIPS, false>, multiply<6, STRIPS, false>,
    multiply<1, STRIPS, true>,  multiply<2, STRIPS, true>,  multiply<3, STRIPS, true>};

// `strips` is a power of two.
inline Multiply multiplier(Size rows, Size strips, bool nibbles) {
    const Multiply* ways = strips == TILE_STRIPS ? MULTIPLY<TILE_STRIPS> : strips == 1 ? MULTIPLY<1> : MULTIPLY<(TILE_STRIPS + 1) / 2>;
    return ways[nibbles * TILE_ROWS + rows - 1];
}

// A job's rows as the product takes them. Their number is padded to whole tiles.
struct RoundedRows {
    std::int8_t* activations;  // (tiles, depth / RUN, TILE_ROWS, RUN)
    std::int32_t* starts;      // (tiles, depth / RUN, TILE_ROWS)
    float* steps;              // (rows,)
    float* outliers;           // (rows, outliers)
};

inline void round_rows(const Weights& weights, const LinearJob& job, Span rows, const RoundedRows& to, float* rotated) {
    const Size depth = weights.depth, count = weights.outliers;
    for (Size row = rows.first; row < rows.end; ++row) {
        const Size first = row / TILE_ROWS * TILE_ROWS;
        std::int8_t* activations = to.activations + first * depth + (row - first) * RUN;
        std::int32_t* starts = to.starts + first * depth / RUN + (row - first);
        const auto keep = [activations, starts](Size at, __m256i steps) {
            _mm256_store_si256(reinterpret_cast<__m256i*>(activations + at * TILE_ROWS), steps);
            note_run(starts, at / RUN, steps);
        };
        const float* input = job.input.data + row * job.input.stride;
        if (count) input = static_cast<float*>(__builtin_memcpy(rotated, input, weights.inputs * sizeof(float)));
        for (Size index = 0; index < count; ++index) {
            float& outlier = rotated[weights.outlier_inputs[index]];
            to.outliers[row * count + index] = outlier, outlier = 0;
        }
        to.steps[row] = round_row(input, weights.inputs, depth, Operand::activations, rotated, keep);
    }
    if (rows.first == rows.end || rows.end < job.rows) return;
    for (Size at = rows.end * count; at < round_up(rows.end, TILE_ROWS) * count; ++at) to.outliers[at] = 0;
}

// The bias plus the outliers' products, for a tile's first rows and one vector of outputs.
template <Size ROWS>
inline void add_outliers(Floats bias, const Half* weights, const float* inputs, Size count, Floats (&sums)[TILE_ROWS]) {
    for (Floats& sum : sums) sum = bias;
    for (Size index = 0; index < count; ++index) {
        const Floats weight = load(weights + index * STRIP);
#pragma GCC unroll 6
        for (Size row = 0; row < ROWS; ++row) sums[row] = multiply_add(splat(inputs[row * count + index]), weight, sums[row]);
    }
}

// Back to real numbers, then bias, activation and residual, while the sums are still at hand.
template <Activation ACTIVATION, bool OUTLIERS>
void finish(const TileSums& sums, Span rows, Span columns, const Weights& weights, const LinearJob& job,
            const RoundedRows& rounded) {
    const Size outputs = weights.outputs, count = rows.end - rows.first;
    const Combine combine = job.combine;
    const float *other = job.other, *steps = rounded.steps + rows.first;
    float* output = job.output;
    for (Size v = 0, column = columns.first; column < columns.end; ++v, column += LANES) {
        const Size left = outputs - column;
        const float* own = scales_of(weights, column);
        const Floats scales = load(own), bias = load(own + STRIP);
        Floats starts[TILE_ROWS];
        if (OUTLIERS) {
            const float* inputs = rounded.outliers + rows.first * weights.outliers;
            count == 1 ? add_outliers<1>(bias, outliers_of(weights, column), inputs, weights.outliers, starts)
                       : add_outliers<TILE_ROWS>(bias, outliers_of(weights, column), inputs, weights.outliers, starts);
        }
        for (Size row = 0, at = rows.first * outputs + column; row < count; ++row, at += outputs) {
            Floats x = multiply_add(to_floats(sums[row][v]), scales * steps[row], OUTLIERS ? starts[row] : bias);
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

// 4-bit strips as 8-bit numbers, for many rows to share the work of looking levels up.
inline void unpack(const Weights& weights, Size first, Size strips, std::uint8_t* to) {
    for (Size strip = first; strip < first + strips; ++strip) {
        Run<true> run = {strip_at(weights, strip), strip_at(weights, strip) + weights.choices_at};
        for (Size left = weights.depth; left; left -= RUN, run.advance(), to += RUN * STRIP) {
#pragma GCC unroll 8
            for (Size index = 0; index < RUN / GROUP * STRIP / 2; index += LANES) {
                const Size at = index / STRIP * 2 * GROUP, output = index % STRIP;
                const Integers low = run.weights(0, at, output), high = run.weights(0, at + GROUP, output);
                __builtin_memcpy(to + at * STRIP + output * GROUP, &low, sizeof low);
                __builtin_memcpy(to + (at + GROUP) * STRIP + output * GROUP, &high, sizeof high);
            }
        }
    }
}

// Some rows times a few strips. Meanwhile as many are fetched from `ahead` on, which are strips of `next`.
inline void multiply_strips(const Weights& weights, const LinearJob& job, const RoundedRows& rounded, Span rows,
                            Size first, Size strips, const Weights& next, Size ahead, std::uint8_t* unpacked) {
    const Size depth = weights.depth, tiles = divide_up(rows.end - rows.first, TILE_ROWS);
    const bool nibbles = weights.nibbles && rows.end - rows.first <= NIBBLE_ROWS;
    Tile tile = {nullptr, nullptr, strip_at(weights, first), weights.strip_bytes, depth, strip_at(next, ahead),
                 next.strip_bytes, Size(unsigned(RUN * STRIP >> weights.nibbles) / unsigned(tiles))};
    for (Size strip = 0; strip < strips; ++strip) {
        for (Size at = next.choices_at; at < next.strip_bytes; at += LINE) fetch(tile.ahead + strip * next.strip_bytes + at);
    }
    if (weights.nibbles && !nibbles) {
        unpack(weights, first, strips, unpacked);
        tile.strip = unpacked, tile.stride = depth * STRIP;
    }
    const Span columns = {first * STRIP, least((first + strips) * STRIP, weights.outputs)};
    const auto finish_tile = (weights.outliers ? FINISH<true> : FINISH<false>)[int(job.activation)];
    for (Size row = rows.first; row < rows.end; row += TILE_ROWS) {
        const Size end = least(row + TILE_ROWS, rows.end);
        TileSums sums;
        tile.activations = rounded.activations + row * depth, tile.starts = rounded.starts + row * depth / RUN;
        for (Size own = row; own < end; ++own) {
            __builtin_prefetch(job.output + own * weights.outputs + columns.first, 1);
            if (job.other) __builtin_prefetch(job.other + own * weights.outputs + columns.first);
        }
        multiplier(end - row, strips, nibbles)(tile, sums);
        finish_tile(sums, {row, end}, columns, weights, job, rounded);
    }
}

void linear(const Worker& worker, const Weights& weights, const LinearJob& job, Cut cut) {
    const Size depth = weights.depth, padded = round_up(job.rows, TILE_ROWS), strips = divide_up(weights.outputs, STRIP);
    const Size own_bytes = depth * (sizeof(float) + weights.nibbles * PANEL);
    const Size rows_bytes = round_up(padded * (depth + (depth / RUN + 1 + weights.outliers) * sizeof(float)), 2 * LINE);
    const bool apart = job.rows <= OWN_ROWS;
    auto* room = static_cast<std::uint8_t*>(worker.reserve(worker.count * own_bytes + (apart ? worker.count : 1) * rows_bytes));
    std::uint8_t* own = room + worker.index * own_bytes;
    auto* activations = reinterpret_cast<std::int8_t*>(room + worker.count * own_bytes + apart * worker.index * rows_bytes);
    auto* starts = reinterpret_cast<std::int32_t*>(activations + padded * depth);
    auto* steps = reinterpret_cast<float*>(starts + padded * depth / RUN);
    const RoundedRows rounded = {activations, starts, steps, steps + padded};

    round_rows(weights, job, apart ? Span{0, job.rows} : worker.share(job.rows), rounded, reinterpret_cast<float*>(own));
    if (!apart) worker.wait();

    // After its last strips, a thread fetches from strip `after` of `next`.
    const auto work = [&](Span rows, Span part, const Weights& next, Size after) {
        for (Size first = part.first, count = TILE_STRIPS; first < part.end; first += count) {
            while (count > part.end - first) count /= 2;
            const bool last = first + count == part.end;
            multiply_strips(weights, job, rounded, rows, first, count, last ? next : weights,
                            last ? after : first + count, own + depth * sizeof(float));
        }
    };
    if (cut.fixed) {
        const Weights& next = job.next ? *job.next : weights;
        return work({0, job.rows}, worker.share(strips), next, worker.share(divide_up(next.outputs, STRIP)).first);
    }
    const Size across = divide_up(strips, cut.strips), pieces = divide_up(job.rows, cut.rows) * across;
    for (Span claimed; claimed = worker.claim(pieces, pieces), claimed.first < claimed.end;) {
        for (Size piece = claimed.first; piece < claimed.end; ++piece) {
            const Size row = piece / across * cut.rows, first = piece % across * cut.strips;
            const Size end = least(first + cut.strips, strips);
            work({row, least(row + cut.rows, job.rows)}, {first, end}, weights, end % strips);
        }
    }
}
