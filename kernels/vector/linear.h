// activation(x Wᵀ + b), with the product in exact integer arithmetic.
#pragma once

constexpr Size NIBBLE_ROWS = 3;  // up to here, there are registers to look levels up as they are multiplied
constexpr Size OWN_ROWS = 2;     // up to here, each thread rounds them all, which is quicker than waiting

constexpr void (*MULTIPLY[])(const Tile&, TileSums&) = {
    multiply<1, false>, multiply<2, false>, multiply<3, false>, multiply<4, false>, multiply<5, false>,
    multiply<6, false>, multiply<1, true>,  multiply<2, true>,  multiply<3, true>};

// Some strips of a matrix, evenly spaced.
struct Strips {
    const Weights* weights;
    Size first, apart, count;
};

// A part of a matrix is read as up to so many stretches, of which each turn takes one strip.
inline Strips turn_of(const Weights& weights, Span part, Size streams, Size turn) {
    const Size length = most(divide_up(part.end - part.first, streams), 1);
    return {&weights, part.first + turn, length, unsigned(part.end - part.first - turn + length - 1) / unsigned(length)};
}

// A job's rows as the product takes them. Their number is padded to whole tiles.
struct RoundedRows {
    std::int8_t* activations;  // (tiles, depth * TILE_ROWS)
    std::int32_t* starts;      // (tiles, depth / RUN, TILE_ROWS)
    float* steps;              // (rows,)
    float* outliers;           // (rows, outliers)
};

inline void round_rows(const Weights& weights, const LinearJob& job, Span rows, const RoundedRows& to, float* rotated) {
    const Size depth = weights.depth, count = weights.outliers;
    for (Size row = rows.first; row < rows.end; ++row) {
        const Size first = row / TILE_ROWS * TILE_ROWS;
        const auto keep = [activations = to.activations + first * depth, starts = to.starts + first * depth / RUN,
                           own = row - first](Size at, Bytes steps) { keep_run(activations, starts, own, at, steps); };
        const float* input = job.input.data + row * job.input.stride;
        if (count) input = static_cast<float*>(memcpy(rotated, input, weights.inputs * sizeof(float)));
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
void finish(const TileSums& sums, Span rows, const Strips& strips, const LinearJob& job, const RoundedRows& rounded) {
    const Weights& weights = *strips.weights;
    const Size outputs = weights.outputs, count = rows.end - rows.first;
    const Combine combine = job.combine;
    const float *other = job.other, *steps = rounded.steps + rows.first;
    float* output = job.output;
    for (Size v = 0; v < strips.count * STRIP / LANES; ++v) {
        const Size column = (strips.first + v * LANES / STRIP * strips.apart) * STRIP + v * LANES % STRIP, left = outputs - column;
        if (left <= 0) break;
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
inline void unpack(const Strips& strips, std::uint8_t* to) {
    const Weights& weights = *strips.weights;
    for (Size index = 0, strip = strips.first; index < strips.count; ++index, strip += strips.apart) {
        Run<true> run = {strip_at(weights, strip), strip_at(weights, strip) + weights.choices_at};
        for (Size left = weights.depth; left; left -= RUN, run.advance(), to += RUN * STRIP) {
#pragma GCC unroll 16
            for (Size index = 0; index < RUN / GROUP * STRIP / 2; index += LANES) {
                const Size at = index / STRIP * 2 * GROUP, output = index % STRIP;
                keep_groups(Together<ORDER.inputs>{}, to + at * STRIP, output, run.weights(0, at, output), run.weights(0, at + GROUP, output));
            }
        }
    }
}

// Some rows times some strips, while the `next` strips are fetched.
inline void multiply_strips(const LinearJob& job, const RoundedRows& rounded, Span rows, const Strips& strips,
                            const Strips& next, std::uint8_t* unpacked) {
    const Weights &weights = *strips.weights, &later = *next.weights;
    const Size depth = weights.depth, tiles = divide_up(rows.end - rows.first, TILE_ROWS);
    const bool nibbles = weights.nibbles && rows.end - rows.first <= NIBBLE_ROWS;
    Tile tile = {nullptr, nullptr, strip_at(weights, strips.first), strips.count, strips.apart * weights.strip_bytes, depth,
                 strip_at(later, next.first), next.apart * later.strip_bytes, unsigned(RUN * STRIP >> weights.nibbles) / unsigned(tiles)};
    for (Size index = 0; index < next.count; ++index) {
        const std::uint8_t* strip = strip_at(later, next.first + index * next.apart);
        for (Size at = later.choices_at; at < later.strip_bytes; at += LINE) PREFETCH_TO_LEVEL_2(strip + at);
    }
    if (weights.nibbles && !nibbles) {
        unpack(strips, unpacked);
        tile.strip = unpacked, tile.stride = depth * STRIP;
    }
    const auto finish_tile = (weights.outliers ? FINISH<true> : FINISH<false>)[int(job.activation)];
    for (Size row = rows.first; row < rows.end; row += TILE_ROWS) {
        const Size end = least(row + TILE_ROWS, rows.end);
        TileSums sums;
        tile.activations = rounded.activations + row * depth, tile.starts = rounded.starts + row * depth / RUN;
        for (Size at = row * weights.outputs + strips.first * STRIP; at < end * weights.outputs; at += weights.outputs) {
            PREFETCH_TO_WRITE(job.output + at);
            if (job.other) PREFETCH(job.other + at);
        }
        MULTIPLY[nibbles * TILE_ROWS + end - row - 1](tile, sums);
        tile.ahead += depth / RUN * tile.ahead_bytes;
        finish_tile(sums, {row, end}, strips, job, rounded);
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

    std::uint8_t* unpacked = own + depth * sizeof(float);
    const double start = worker.now();
    if (cut.fixed) {
        const Weights& later = job.next ? *job.next : weights;
        const Span part = worker.share(strips);
        const Strips after = turn_of(later, worker.share(divide_up(later.outputs, STRIP)), cut.strips, 0);
        for (Size turn = 0, turns = divide_up(part.end - part.first, cut.strips); turn < turns; ++turn) {
            multiply_strips(job, rounded, {0, job.rows}, turn_of(weights, part, cut.strips, turn),
                            turn + 1 < turns ? turn_of(weights, part, cut.strips, turn + 1) : after, unpacked);
        }
        return worker.did(job.rows * (part.end - part.first) * STRIP * depth, start);
    }
    Size done = 0;
    const auto adjacent = [&](Size first) { return Strips{&weights, first, 1, least(cut.strips, strips - first)}; };
    const Size across = divide_up(strips, cut.strips), pieces = divide_up(job.rows, cut.rows) * across;
    for (Span claimed; claimed = worker.claim(pieces, pieces), claimed.first < claimed.end;) {
        for (Size piece = claimed.first; piece < claimed.end; ++piece) {
            const Size row = piece / across * cut.rows, first = piece % across * cut.strips;
            const Span rows = {row, least(row + cut.rows, job.rows)};
            multiply_strips(job, rounded, rows, adjacent(first), adjacent(first + cut.strips < strips ? first + cut.strips : 0), unpacked);
            done += (rows.end - rows.first) * adjacent(first).count;
        }
    }
    worker.did(done * STRIP * depth, start);
}
