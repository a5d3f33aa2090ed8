// Rounds a matrix's weights to 8 bits or to 4, and stores them in the order in which a tile reads them.
//
// In 4 bits, each 32 weights index one of 256 tables of levels: the one that leaves the least squared
// error. That byte does more than a scale would, since the tables differ in shape too.
#pragma once

constexpr Size TABLES = sizeof LEVELS / sizeof *LEVELS;
constexpr Size CELLS = 256;  // each half a step wide, so that none has two nearest levels

// For a weight in each cell and for each table: the nearest level, and how far that is.
struct Nearest {
    alignas(LINE) std::uint16_t errors[CELLS][TABLES];  // 32 of them add up within 16 bits
    std::uint8_t indices[TABLES][CELLS];

    Nearest() {
        for (Size table = 0; table < TABLES; ++table) {
            for (Size cell = 0, index = 0; cell < CELLS; ++cell) {
                const auto quarters = [&](Size level) { return 2 * cell + 1 - CELLS - 4 * (LEVELS[table][level] - OFFSET); };
                while (index < 15 && quarters(index) > -quarters(index + 1)) ++index;
                errors[cell][table] = least(quarters(index) * quarters(index) / 2, 2047);
                indices[table][cell] = index;
            }
        }
    }

    Size best_table(const std::uint8_t (&cells)[2 * GROUP * GROUP]) const {
        constexpr Size VECTORS = 8, AT_ONCE = VECTORS * 2 * LANES;
        Size best = 1 << 24;  // the error, and the table in the low byte
        for (Size first = 0; first < TABLES; first += AT_ONCE) {
            Bits sums[VECTORS] = {};  // two to a lane, since none carries
            for (const std::uint8_t cell : cells) {
#pragma GCC unroll 8
                for (Size v = 0; v < VECTORS; ++v) {
                    Bits own;
                    memcpy(&own, errors[cell] + first + v * 2 * LANES, sizeof own);
                    sums[v] += own;
                }
            }
            std::uint16_t totals[AT_ONCE];
            memcpy(totals, sums, sizeof sums);
            for (Size part = 0; part < AT_ONCE; part += 8) {
                const Size found = lowest_of_eight(totals + part);
                best = least(best, (found & 0xffff) << 8 | (first + part + (found >> 16)));
            }
        }
        return best & 0xff;
    }
};

// One output's weights in float32. Those of the outliers go to their own place, and leave zeros.
inline void read_row(const PackJob& job, const Weights& packed, Size output, float* row) {
    const Size inputs = packed.inputs;
    if (job.bfloat16) {  // which is the upper half of a float
        const auto* halves = static_cast<const std::uint16_t*>(job.weight) + output * inputs;
        for (Size at = 0; at < inputs; ++at) row[at] = __builtin_bit_cast(float, std::uint32_t(halves[at]) << 16);
    } else {
        memcpy(row, static_cast<const float*>(job.weight) + output * inputs, inputs * sizeof(float));
    }
    for (Size index = 0; index < packed.outliers; ++index) {
        float& outlier = row[packed.outlier_inputs[index]];
        store(outliers_of(packed, output) + index * STRIP, splat(outlier), 1);
        outlier = 0;
    }
    if (job.bias) scales_of(packed, output)[STRIP] = job.bias[output];
}

inline void pack_bytes(const Weights& packed, Size output, float* row) {
    const auto keep = [column = column_of(packed, output)](Size at, Bytes steps) {
        std::uint8_t bytes[RUN];
        memcpy(bytes, &steps, RUN);
        for (std::uint8_t& byte : bytes) byte ^= ORDER.sign;
        for (Size own = 0; own < RUN; own += ORDER.inputs) memcpy(column + (at + own) * STRIP, bytes + own, ORDER.inputs);
    };
    const float step = round_row(row, packed.inputs, packed.depth, Operand::weights, row, keep);
    *scales_of(packed, output) = step / reach_of(packed.depth);
}

// Rotates a row and brings it to the spread that the levels are for. Returns the value of one step.
inline float to_spread(const Weights& packed, float* row) {
    const Size depth = packed.depth;
    rotate(row, packed.inputs, depth, row);
    Floats squares = {};
    Integers peaks = {};
    for (Size at = 0; at < depth; at += LANES) {
        squares = multiply_add(load(row + at), load(row + at), squares), peaks = larger_bits(peaks, load(row + at));
    }
    const float by_spread = sqrtf(sum_lanes(squares) / depth) / LEVELS_SPREAD;
    const float by_peak = largest_bits(peaks) / (5 * LEVELS_SPREAD);  // for the rare row that is far from normal
    const float step = by_peak > by_spread ? by_peak : by_spread;
    for (Size at = 0; at < depth; at += LANES) store(row + at, load(row + at) * factor_of(step));
    return step;
}

// GROUP outputs, which share their choices of tables. `rows` is (GROUP, depth).
inline void pack_nibbles(const Weights& packed, Size first, float* rows) {
    static const Nearest nearest;
    const Size depth = packed.depth;
    float steps[GROUP];
    double squares[GROUP] = {}, products[GROUP] = {};
    for (Size own = 0; own < GROUP; ++own) steps[own] = to_spread(packed, rows + own * depth);
    std::uint8_t* strip = strip_at(packed, first / STRIP);
    for (Size at = 0; at < depth; at += 2 * GROUP) {
        std::uint8_t cells[2 * GROUP * GROUP];
        for (Size own = 0; own < GROUP; ++own) floor_eight(rows + own * depth + at, 2, CELLS / 2, cells + own * 2 * GROUP);
        const Size table = strip[packed.choices_at + at / 2 + first % STRIP / GROUP] = nearest.best_table(cells);
        for (Size own = 0; own < GROUP; ++own) {
            const float* row = rows + own * depth + at;
            std::uint8_t* bytes = strip + at * STRIP / 2 + (first % STRIP + own) * GROUP;
            float square = 0, product = 0;
            for (Size input = 0; input < GROUP; ++input) {
                const std::uint8_t* cell = cells + own * 2 * GROUP + input;
                const int low = nearest.indices[table][cell[0]], high = nearest.indices[table][cell[GROUP]];
                bytes[input] = low | high << 4;
                square += row[input] * row[input] + row[input + GROUP] * row[input + GROUP];
                product += row[input] * (LEVELS[table][low] - OFFSET) + row[input + GROUP] * (LEVELS[table][high] - OFFSET);
            }
            squares[own] += square, products[own] += product;
        }
    }
    // Rounding to the nearest level shrinks a row. This scale leaves an error that is unrelated to the row.
    for (Size own = 0; own < GROUP; ++own) {
        *scales_of(packed, first + own) = products[own] == 0 ? 0 : steps[own] * squares[own] / products[own] / reach_of(depth);
    }
}

void pack(const Worker& worker, const PackJob& job, const Weights& packed) {
    const Size depth = packed.depth;
    float* rows = own_room(worker, GROUP * depth);
    for (auto [strip, end] = worker.share(divide_up(packed.outputs, STRIP)); strip < end; ++strip) {
        memset(strip_at(packed, strip), 0, packed.strip_bytes);
        for (Size first = strip * STRIP; first < (strip + 1) * STRIP; first += GROUP) {
            for (Size own = 0; own < GROUP; ++own) {
                float* row = rows + own * depth;
                first + own < packed.outputs ? read_row(job, packed, first + own, row) : void(memset(row, 0, depth * sizeof(float)));
                if (!packed.nibbles) pack_bytes(packed, first + own, row);
            }
            if (packed.nibbles) pack_nibbles(packed, first, rows);
        }
    }
}
