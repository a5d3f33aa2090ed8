// Matrix products in float32, for attention and for training. Each output's sum runs in order of depth.
#pragma once

constexpr Size DEPTH_BLOCK = 256, COLUMN_BLOCK = 256;  // of the right matrix: fits the level-2 cache
constexpr Size ROW_BLOCK = 8 * TILE_ROWS;              // of a left matrix that must be turned

struct Destination {
    float* data;
    Size stride;
    Rows start;  // what the products are added to; null for zero, a stride of 0 for a bias
};

template <Size ROWS, bool WHOLE>
NEVER_INLINE void product_tile(Grid given, Rows right, Size depth, Size columns, const Destination& to) {
    const Grid left = given;  // an argument of this size lies in memory
    const auto read = [columns](const float* row, Size v) {
        return WHOLE ? load(row + v * LANES) : load(row + least(v * LANES, columns), columns - v * LANES);
    };
    Floats sums[ROWS][TILE_VECTORS];
#pragma GCC unroll 24
    for (Size index = 0; index < ROWS * TILE_VECTORS; ++index) sums[index / TILE_VECTORS][index % TILE_VECTORS] = Floats{};
#pragma GCC unroll 4
    for (Size at = 0; at < depth; ++at) {
        Floats factors[TILE_VECTORS];
#pragma GCC unroll 4
        for (Size v = 0; v < TILE_VECTORS; ++v) factors[v] = read(right.data + at * right.stride, v);
#pragma GCC unroll 6
        for (Size row = 0; row < ROWS; ++row) {
            const float x = left.data[row * left.down + at * left.across];
#pragma GCC unroll 4
            for (Size v = 0; v < TILE_VECTORS; ++v) add_times(sums[row][v], factors[v], x);
        }
    }
    const Destination own = to;
#pragma GCC unroll 6
    for (Size row = 0; row < ROWS; ++row) {
#pragma GCC unroll 4
        for (Size v = 0; v < TILE_VECTORS; ++v) {
            if (!WHOLE && v * LANES >= columns) continue;
            Floats sum = sums[row][v];
            if (own.start.data) sum += read(own.start.data + row * own.start.stride, v);
            store(own.data + row * own.stride + v * LANES, sum, WHOLE ? LANES : columns - v * LANES);
        }
    }
}

template <bool WHOLE>
constexpr void (*PRODUCT_TILES[])(Grid, Rows, Size, Size, const Destination&) = {
    product_tile<1, WHOLE>, product_tile<2, WHOLE>, product_tile<3, WHOLE>,
    product_tile<4, WHOLE>, product_tile<5, WHOLE>, product_tile<6, WHOLE>};

inline Destination moved(Destination to, Size row, Size column) {
    to.data += row * to.stride + column;
    if (to.start.data) to.start.data += row * to.start.stride + column;
    return to;
}

inline Grid moved(Grid grid, Size row, Size column) {
    return {grid.data + row * grid.down + column * grid.across, grid.down, grid.across};
}

// On one thread, with both matrices at hand. The right one's panels lie `panel_step` apart.
inline void near_product(Grid left, Rows right, Size panel_step, Size rows, Size columns, Size depth,
                         const Destination& to) {
    for (Size row = 0; row < rows; row += TILE_ROWS) {
        const Size count = least(TILE_ROWS, rows - row);
        for (Size column = 0; column < columns; column += PANEL) {
            const auto& tiles = columns - column >= PANEL ? PRODUCT_TILES<true> : PRODUCT_TILES<false>;
            tiles[count - 1](moved(left, row, 0), {right.data + column / PANEL * panel_step, right.stride},
                             depth, columns - column, moved(to, row, column));
        }
    }
}

// Copies (depth, columns) to (columns / PANEL, depth, PANEL). One of its strides is 1.
inline void to_panels(Grid from, Size depth, Size columns, float* panels) {
    const auto place = [&](Size at, Size column) {
        return panels + (column / PANEL * depth + at) * PANEL + column % PANEL;
    };
    if (from.across == 1) {
        for (Size at = 0; at < depth; ++at) {
            for (Size column = 0; column < columns; column += LANES) {
                store(place(at, column), load(from.data + at * from.down + column, columns - column));
            }
        }
        return;
    }
    for (Size column = 0; column < columns; column += 4) {
        const float* lines[4];  // past the last column, it is repeated
        for (Size line = 0; line < 4; ++line) lines[line] = from.data + least(column + line, columns - 1) * from.across;
        float* to = place(0, column);
        Size at = 0;
        for (; at + 4 <= depth; at += 4) transpose_four(lines, at, to + at * PANEL, PANEL);
        for (; at < depth; ++at) {
            for (Size line = 0; line < 4; ++line) to[at * PANEL + line] = lines[line][at];
        }
    }
}

// Copies a transposed (rows, depth) to (rows / TILE_ROWS, depth, TILE_ROWS).
inline void to_tiles(Grid from, Size rows, Size depth, float* tiles) {
    for (Size at = 0; at < depth; ++at) {
        const float* line = from.data + at * from.across;
        for (Size ahead = 0; ahead < rows && at + 8 < depth; ahead += 16) PREFETCH(line + 8 * from.across + ahead);
        Size row = 0;
        for (; row + TILE_ROWS <= rows; row += TILE_ROWS) {
            memcpy(tiles + row * depth + at * TILE_ROWS, line + row, TILE_ROWS * sizeof(float));
        }
        for (Size rest = row; rest < rows; ++rest) tiles[row * depth + at * TILE_ROWS + rest - row] = line[rest];
    }
}

inline void product_piece(const ProductJob& job, Size first_row, Size end_row, Size column, Size columns,
                          float* scratch) {
    float *panels = scratch, *tiles = scratch + DEPTH_BLOCK * COLUMN_BLOCK;
    const Size step = divide_up(job.depth, divide_up(job.depth, DEPTH_BLOCK));
    for (Size at = 0; at < job.depth; at += step) {
        const Size depth = least(step, job.depth - at);
        to_panels(moved(job.right, at, column), depth, columns, panels);
        const Destination to = {job.output, job.columns, at ? Rows{job.output, job.columns} : Rows{job.bias, 0}};
        for (Size row = first_row; row < end_row; row += ROW_BLOCK) {
            const Size rows = least(ROW_BLOCK, end_row - row);
            const Grid left = moved(job.left, row, at);
            const bool turned = left.across != 1;
            if (turned) to_tiles(left, rows, depth, tiles);
            for (Size own = 0; own < rows; own += TILE_ROWS) {
                near_product(turned ? Grid{tiles + own * depth, 1, TILE_ROWS} : moved(left, own, 0),
                             {panels, PANEL}, depth * PANEL, least(TILE_ROWS, rows - own), columns, depth,
                             moved(to, row + own, column));
            }
        }
    }
}

void product(const Worker& worker, const ProductJob& job) {
    const Size width = round_up(divide_up(job.columns, divide_up(job.columns, COLUMN_BLOCK)), PANEL);
    const Size blocks = divide_up(job.columns, width);
    // Each band of rows copies the right matrix again, so there are only as many as share out evenly.
    Size bands = 1;
    while (blocks * bands % worker.count && blocks * bands < 8 * worker.count) ++bands;
    if (worker.has_uneven_shares()) bands = divide_up(4 * worker.count, blocks);
    const Size band_rows = round_up(divide_up(job.rows, bands), TILE_ROWS);
    bands = divide_up(job.rows, band_rows);
    float* scratch = own_room(worker, DEPTH_BLOCK * (COLUMN_BLOCK + ROW_BLOCK));
    for (auto [piece, end] = worker.share(bands * blocks); piece < end; ++piece) {
        const Size row = piece / blocks * band_rows, column = piece % blocks * width;
        const Size end_row = least(row + band_rows, job.rows), columns = least(width, job.columns - column);
        const double start = worker.now();
        product_piece(job, row, end_row, column, columns, scratch);
        worker.did((end_row - row) * columns * job.depth, start);
    }
}
