// Attention over packed sequences, in float32. The weights are never held for more than a few
// queries at a time, so memory grows with the length and not with its square.
#pragma once

constexpr Size QUERIES = 4;       // handled together
constexpr Size STRIP = 2 * LANES;  // columns that are multiplied together

inline const float* key_row(Rows rows, const AttentionTask& task, Size key) {
    return rows.data + (task.cells ? task.cells[key] : task.first_key + key) * rows.stride;
}

// Queries are the last of their sequence's tokens, after any that were cached before.
inline Size position_of(const AttentionTask& task, Size query) {
    return task.keys - task.queries + query;
}

inline Size visible_keys(const AttentionJob& job, const AttentionTask& task, Size query) {
    return job.causal ? position_of(task, query) + 1 : task.keys;
}

// Turns one query's dot products into weights, with zeros from `visible` up to `padded`.
inline void weigh(const AttentionJob& job, Size head, Size position, float* scores, Size visible,
                  Size padded) {
    for (Size key = visible; key < padded; ++key) scores[key] = 0;
    for (Size at = 0; at < visible; at += LANES) store(scores + at, load(scores + at) * job.scale);
    if (job.bias) {
        const float* bias = job.bias + head * (2 * job.reach + 1) + job.reach;
        const Size near = most(position - job.reach, 0), far = least(position + job.reach, visible);
        for (Size key = 0; key < least(near, visible); ++key) scores[key] += bias[-job.reach];
        for (Size key = near; key < far; ++key) scores[key] += bias[key - position];
        for (Size key = most(far, 0); key < visible; ++key) scores[key] += bias[job.reach];
    }
    const Size end = round_up(visible, LANES);
    for (Size key = visible; key < end; ++key) scores[key] = -INFINITE;
    const float top = largest(scores, end);
    Floats total = {};
    for (Size at = 0; at < end; at += LANES) {
        // Weights below e^-60 change nothing, and their products would be slow subnormal numbers.
        const Floats gap = load(scores + at) - top;
        const Floats weight = gap < -60.0f ? splat(0) : exponential(gap);
        store(scores + at, weight);
        total += weight;
    }
    const float factor = 1 / sum_lanes(total);
    for (Size at = 0; at < end; at += LANES) store(scores + at, load(scores + at) * factor);
}

// A decoding step. Memory is the limit, so each key and value is read once, all heads in a sweep.
inline void attend_in_place(const AttentionJob& job, const AttentionTask& task, Size query,
                            float* scores) {
    const Size width = job.head_width, offset = task.first_head * width;
    const Size visible = visible_keys(job, task, query), padded = round_up(visible, LANES);
    const Size row = task.first_query + query;
    const float* queries = job.query.data + row * job.query.stride + offset;
    float* output = job.output + row * job.heads * width + offset;
    for (Size key = 0; key < visible; ++key) {
        const float* keys = key_row(job.key, task, key) + offset;
        for (Size head = 0; head < task.heads; ++head) {
            Floats sum = {};
            for (Size at = head * width, left = width; left > 0; at += LANES, left -= LANES) {
                sum = multiply_add(load(queries + at, left), load(keys + at, left), sum);
            }
            scores[head * padded + key] = sum_lanes(sum);
        }
    }
    for (Size head = 0; head < task.heads; ++head) {
        weigh(job, task.first_head + head, position_of(task, query), scores + head * padded,
              visible, padded);
    }
    for (Size at = 0; at < task.heads * width; ++at) output[at] = 0;
    for (Size key = 0; key < visible; ++key) {
        const float* values = key_row(job.value, task, key) + offset;
        for (Size head = 0; head < task.heads; ++head) {
            const Floats weight = splat(scores[head * padded + key]);
            for (Size at = head * width, left = width; left > 0; at += LANES, left -= LANES) {
                const Floats sum = multiply_add(weight, load(values + at, left), load(output + at, left));
                store(output + at, sum, left);
            }
        }
    }
}

// (QUERIES, depth) times (depth, STRIP).
inline void multiply_strip(const float* const (&rows)[QUERIES], const float* strip, Size depth,
                           Floats (&result)[QUERIES][2]) {
    Floats sums[QUERIES][2] = {};
    for (Size at = 0; at < depth; ++at) {
        const Floats low = load(strip + at * STRIP), high = load(strip + at * STRIP + LANES);
#pragma GCC unroll 4
        for (Size row = 0; row < QUERIES; ++row) {
            const Floats x = splat(rows[row][at]);
            sums[row][0] = multiply_add(x, low, sums[row][0]);
            sums[row][1] = multiply_add(x, high, sums[row][1]);
        }
    }
#pragma GCC unroll 4
    for (Size row = 0; row < QUERIES; ++row) result[row][0] = sums[row][0], result[row][1] = sums[row][1];
}

// Copies one head's keys to (keys / STRIP, width, STRIP) and values to (width / STRIP, keys, STRIP).
inline void gather_strips(const AttentionJob& job, const AttentionTask& task, Size head,
                          float* key_strips, float* value_strips) {
    const Size width = job.head_width;
    for (Size key = 0; key < round_up(task.keys, STRIP); ++key) {
        const float* from = key_row(job.key, task, least(key, task.keys - 1)) + head * width;
        float* to = key_strips + key / STRIP * width * STRIP + key % STRIP;
        for (Size at = 0; at < width; ++at) to[at * STRIP] = from[at];
    }
    for (Size key = 0; key < task.keys; ++key) {
        const float* from = key_row(job.value, task, key) + head * width;
        for (Size at = 0; at < round_up(width, STRIP); at += LANES) {
            float* to = value_strips + (at / STRIP * task.keys + key) * STRIP + at % STRIP;
            store(to, at < width ? load(from + at, width - at) : splat(0));
        }
    }
}

// Many queries. Arithmetic is the limit, so both products run as tiles over contiguous copies.
inline void attend_in_tiles(const AttentionJob& job, const AttentionTask& task, Size head,
                            float* scratch) {
    const Size width = job.head_width, padded = round_up(task.keys, STRIP);
    float *scores = scratch, *key_strips = scores + QUERIES * padded;
    float* value_strips = key_strips + padded * width;
    gather_strips(job, task, head, key_strips, value_strips);
    for (Size first = 0; first < task.queries; first += QUERIES) {
        const Size count = least(QUERIES, task.queries - first);
        const Size visible = visible_keys(job, task, first + count - 1);
        const float *queries[QUERIES], *weights[QUERIES];
        for (Size row = 0; row < QUERIES; ++row) {  // a short tile repeats its last row
            const Size own = least(row, count - 1);
            queries[row] = job.query.data + (task.first_query + first + own) * job.query.stride + head * width;
            weights[row] = scores + own * padded;
        }
        Floats sums[QUERIES][2];
        for (Size key = 0; key < visible; key += STRIP) {
            multiply_strip(queries, key_strips + key * width, width, sums);
            for (Size row = 0; row < QUERIES; ++row) {
                store(scores + row * padded + key, sums[row][0]);
                store(scores + row * padded + key + LANES, sums[row][1]);
            }
        }
        for (Size row = 0; row < count; ++row) {
            weigh(job, head, position_of(task, first + row), scores + row * padded,
                  visible_keys(job, task, first + row), round_up(visible, LANES));
        }
        for (Size at = 0; at < width; at += STRIP) {
            multiply_strip(weights, value_strips + at * task.keys, visible, sums);
            for (Size row = 0; row < count; ++row) {
                float* output = job.output + ((task.first_query + first + row) * job.heads + head) * width + at;
                store(output, sums[row][0], width - at);
                if (width - at > LANES) store(output + LANES, sums[row][1], width - at - LANES);
            }
        }
    }
}

void attend(const Team& team, const AttentionJob& job, const AttentionTask* tasks, Size count) {
    Size longest = 0;
    for (Size index = 0; index < count; ++index) longest = most(longest, tasks[index].keys);
    const Size per_key = most(job.heads, QUERIES + 2 * round_up(job.head_width, STRIP));
    const Size share = round_up(longest, STRIP) * per_key;
    float* scratch = reserve<float>(team, team.threads * share);
#pragma omp parallel for num_threads(team.threads) schedule(guided) if (count > 1)
    for (Size index = 0; index < count; ++index) {
        const AttentionTask& task = tasks[index];
        float* own = scratch + omp_get_thread_num() * share;
        if (task.queries <= FEW_QUERIES || task.keys == 0) {
            for (Size query = 0; query < task.queries; ++query) attend_in_place(job, task, query, own);
        } else {
            for (Size head = 0; head < task.heads; ++head) attend_in_tiles(job, task, task.first_head + head, own);
        }
    }
}
