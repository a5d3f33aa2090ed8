// Attention over packed sequences, in float32. The weights are never held for more than a few
// queries at a time, so memory grows with the length and not with its square.
#pragma once

constexpr Size KEYS = 8;                // that a decoding step reads together
constexpr Size QUERIES = 2 * TILE_ROWS;  // whose weights are held at once

// Keys or values, as the job brought them or as the cache holds them.
template <typename Number>
struct Stored {
    const Number* data;
    Size stride;

    const Number* row(const AttentionTask& task, Size key) const {
        return data + (task.slots ? task.slots[key] : task.first_key + key) * stride;
    }
};

// Queries are the last of their sequence's tokens, after any that were cached before.
inline Size position_of(const AttentionTask& task, Size query) {
    return task.keys - task.queries + query;
}

inline Size visible_keys(const AttentionJob& job, const AttentionTask& task, Size query) {
    return job.causal ? position_of(task, query) + 1 : task.keys;
}

// Hides the keys outside a query's window. `position` counts from the first of these scores' keys.
inline void hide_far_keys(const AttentionJob& job, Size position, float* scores, Size count) {
    for (Size key = 0; key <= position - job.window && key < count; ++key) scores[key] = -INFINITE;
    for (Size key = most(position + job.window, 0); key < count; ++key) scores[key] = -INFINITE;
}

// Scales one query's scores, and adds the bias for each key's distance.
inline void add_bias(const AttentionJob& job, Size head, Size position, float* scores, Size visible) {
    scale_row(scores, round_up(visible, LANES), job.scale);
    const float* bias = job.bias + head * (2 * job.reach + 1) + job.reach;
    const Size near = most(position - job.reach, 0), far = least(position + job.reach, visible);
    for (Size key = 0; key < least(near, visible); ++key) scores[key] += bias[-job.reach];
    for (Size key = near; key < far; ++key) scores[key] += bias[key - position];
    for (Size key = most(far, 0); key < visible; ++key) scores[key] += bias[job.reach];
}

// Calls `visit(at, left)` for each vector of a row, with a constant `left` for the whole ones.
template <typename Visit>
inline void by_vectors(Size count, Visit visit) {
    Size at = 0;
    for (; at + LANES <= count; at += LANES) visit(at, LANES);
    if (at < count) visit(at, count - at);
}

inline __m256 sum_each(const Floats (&x)[KEYS]) {
    const auto four = [&](Size at) {
        return _mm256_hadd_ps(_mm256_hadd_ps(folded(x[at]), folded(x[at + 1])), _mm256_hadd_ps(folded(x[at + 2]), folded(x[at + 3])));
    };
    const __m256 low = four(0), high = four(4);
    return _mm256_permute2f128_ps(low, high, 0x20) + _mm256_permute2f128_ps(low, high, 0x31);
}

// Calls `visit(rows, first key, head, query, column)` for KEYS rows at a time, which past the end repeat the last.
template <typename Number, typename Visit>
inline void sweep(const AttentionJob& job, const AttentionTask& task, Stored<Number> stored, Visit visit) {
    const Size width = job.head_width;
    const Size first_column = task.first_head / job.group * width, first_member = task.first_head % job.group;
    for (Size key = 0; key < task.keys; key += KEYS) {
        const Number *rows[KEYS], *next[KEYS];
        for (Size own = 0; own < KEYS; ++own) {
            rows[own] = stored.row(task, least(key + own, task.keys - 1));
            next[own] = stored.row(task, least(key + KEYS + own, task.keys - 1));
        }
        for (Size head = 0, column = first_column, member = first_member; head < task.heads; ++head) {
            for (Size at = column; (!head || !member) && at < column + width; at += LINE / sizeof(Number)) {
                for (const Number* row : next) __builtin_prefetch(row + at);
            }
            for (Size query = 0; query < task.queries; ++query) visit(rows, key, head, query, column);
            if (++member == job.group) member = 0, column += width;  // on to the next key/value head
        }
    }
}

// A decoding step. Memory is the limit, so each key and value is read once, for all heads and beams.
template <typename Number>
void attend_in_place(const AttentionJob& job, const AttentionTask& task, Stored<Number> keys,
                     Stored<Number> values, float* scratch) {
    const Size width = job.head_width, stride = job.heads * width, padded = round_up(task.keys, LANES);
    const float* queries = job.query.data + task.first_query * job.query.stride + task.first_head * width;
    float* outputs = job.output + task.first_query * stride + task.first_head * width;
    float* factors = scratch + task.queries * task.heads * padded;
    const auto scores = [=, heads = task.heads](Size query, Size head) { return scratch + (query * heads + head) * padded; };

    sweep(job, task, keys, [=](const Number* const (&rows)[KEYS], Size key, Size head, Size query, Size column) {
        const float* own = queries + query * job.query.stride + head * width;
        Floats sums[KEYS] = {};
        by_vectors(width, [&](Size at, Size left) __attribute__((always_inline)) {
            const Floats x = load(own + at, left);
#pragma GCC unroll 8
            for (Size row = 0; row < KEYS; ++row) sums[row] = multiply_add(x, load(rows[row] + column + at, left), sums[row]);
        });
        _mm256_storeu_ps(scores(query, head) + key, sum_each(sums));
    });
    for (Size query = 0; query < task.queries; ++query) {
        const Size visible = visible_keys(job, task, query);
        for (Size head = 0; job.bias && head < task.heads; ++head) {
            add_bias(job, task.first_head + head, position_of(task, query), scores(query, head), visible);
        }
        for (Size head = 0; job.window && head < task.heads; ++head) {
            hide_far_keys(job, position_of(task, query), scores(query, head), visible);
        }
        unnormalised_softmax({scores(query, 0), padded, task.heads, visible, false, padded}, job.bias ? 1 : job.scale, factors + query * task.heads);
        for (Size at = 0; at < task.heads * width; ++at) outputs[query * stride + at] = 0;
    }
    sweep(job, task, values, [=](const Number* const (&rows)[KEYS], Size key, Size head, Size query, Size column) {
        float* own = outputs + query * stride + head * width;
        Floats weights[KEYS];
#pragma GCC unroll 8
        for (Size row = 0; row < KEYS; ++row) weights[row] = splat(scores(query, head)[key + row]);
        by_vectors(width, [&](Size at, Size left) __attribute__((always_inline)) {
            Floats sum = load(own + at, left);
#pragma GCC unroll 8
            for (Size row = 0; row < KEYS; ++row) sum = multiply_add(weights[row], load(rows[row] + column + at, left), sum);
            store(own + at, sum, left);
        });
    });
    for (Size query = 0; query < task.queries; ++query) {
        for (Size head = 0; head < task.heads; ++head) {
            scale_row(outputs + query * stride + head * width, width, factors[query * task.heads + head]);
        }
    }
}

// Normalises the weights that `attend_in_place` left in its scratch, for a caller who wants them.
inline void keep_weights(const AttentionJob& job, const AttentionTask& task, const Slots& slots, const float* scratch) {
    const Size padded = round_up(task.keys, LANES), rows = task.queries * task.heads;
    for (Size row = 0; row < rows; ++row) {
        const Size query = task.first_query + row / task.heads, head = task.first_head + row % task.heads;
        const float *scores = scratch + row * padded, factor = scratch[rows * padded + row];
        float* weights = slots.weights + (query * job.heads + head) * slots.longest;
        by_vectors(task.keys, [=](Size at, Size left) { store(weights + at, load(scores + at, left) * factor, left); });
    }
}

// Copies one head's rows together, as float32.
template <typename Number>
inline void gather(const AttentionJob& job, const AttentionTask& task, Stored<Number> stored, Size head, float* to) {
    const Size width = job.head_width;
    for (Size key = 0; key < task.keys; ++key) {
        const Number* from = stored.row(task, key) + head * width;
        const Number* ahead = stored.row(task, least(key + KEYS, task.keys - 1)) + head * width;
        by_vectors(width, [=](Size at, Size left) {
            __builtin_prefetch(ahead + at);
            store(to + key * width + at, load(from + at, left), left);
        });
    }
}

// Many queries. Arithmetic is the limit, so both products run as tiles over contiguous copies.
template <typename Number>
void attend_in_tiles(const AttentionJob& job, const AttentionTask& task, Stored<Number> keys,
                     Stored<Number> values, float* scratch) {
    const Size width = job.head_width, stride = job.heads * width, padded = round_up(task.keys, PANEL);
    const Size head = task.first_head;
    float *scores = scratch, *key_panels = scores + QUERIES * padded, *gathered = key_panels + padded * width;
    gather(job, task, keys, head / job.group, gathered);
    for (Size at = task.keys * width; at < padded * width; ++at) gathered[at] = 0;
    to_panels({gathered, 1, width}, width, padded, key_panels);
    gather(job, task, values, head / job.group, gathered);
    for (Size first = 0; first < task.queries; first += QUERIES) {
        const Size count = least(QUERIES, task.queries - first), row = task.first_query + first;
        // Under a window, only the panels of keys near these queries. The rest counts from `skipped`.
        const Size skipped = job.window ? most(position_of(task, first) - job.window + 1, 0) / PANEL * PANEL : 0;
        const Size position = position_of(task, first) - skipped;
        Size visible = visible_keys(job, task, first + count - 1) - skipped;
        if (job.window) visible = least(visible, position + count - 1 + job.window);
        float *output = job.output + row * stride + head * width, factors[QUERIES];
        const float* queries = job.query.data + row * job.query.stride + head * width;
        for (Size own = QUERIES; own < least(2 * QUERIES, task.queries - first); ++own) {
            for (Size at = 0; at < width; at += LINE / sizeof(float)) __builtin_prefetch(queries + own * job.query.stride + at);
        }
        near_product({queries, job.query.stride, 1}, {key_panels + skipped * width, PANEL}, width * PANEL, count,
                     round_up(visible, PANEL), width, {scores, padded, {}});
        for (Size own = 0; own < count; ++own) {
            if (job.bias) add_bias(job, head, position + own, scores + own * padded, visible);
            if (job.window) hide_far_keys(job, position + own, scores + own * padded, visible);
        }
        unnormalised_softmax({scores, padded, count, job.causal ? position + 1 : visible, job.causal, round_up(visible, LANES)},
                             job.bias ? 1 : job.scale, factors);
        near_product({scores, padded, 1}, {gathered + skipped * width, width}, PANEL, count, width, visible, {output, stride, {}});
        for (Size own = 0; own < count; ++own) scale_row(output + own * stride, width, factors[own]);
    }
}

template <typename Number>
void attend_from(const Team& team, const AttentionJob& job, const Slots* slots, Stored<Number> keys,
                 Stored<Number> values, const AttentionTask* tasks, Size count) {
    Size share = 0;
    for (const AttentionTask* task = tasks; task < tasks + count; ++task) {
        const Size per_key = task->in_place ? task->queries * task->heads : QUERIES + 2 * job.head_width;
        share = most(share, round_up(task->keys + 1, PANEL) * per_key + round_up(per_key, PANEL));
    }
    float* scratch = reserve<float>(team, team.threads * share);
#pragma omp parallel num_threads(team.threads)
    {
        if (slots && slots->fresh_count) {
#pragma omp for schedule(static)
            for (Size row = 0; row < slots->fresh_count; ++row) {
                const Size slot = slots->fresh[row] * keys.stride;
                by_vectors(keys.stride, [&](Size at, Size left) {
                    store(static_cast<Number*>(slots->keys) + slot + at, load(job.key.data + row * job.key.stride + at, left), left);
                    store(static_cast<Number*>(slots->values) + slot + at, load(job.value.data + row * job.value.stride + at, left), left);
                });
            }
        }
#pragma omp for schedule(guided) nowait
        for (Size index = 0; index < count; ++index) {
            const auto way = tasks[index].in_place ? attend_in_place<Number> : attend_in_tiles<Number>;
            float* own = scratch + omp_get_thread_num() * share;
            way(job, tasks[index], keys, values, own);
            if (slots && slots->weights) keep_weights(job, tasks[index], *slots, own);
        }
    }
}

void attend(const Team& team, const AttentionJob& job, const Slots* slots, const AttentionTask* tasks, Size count) {
    const Size width = job.heads / job.group * job.head_width;
    if (!slots) {
        attend_from<float>(team, job, slots, {job.key.data, job.key.stride}, {job.value.data, job.value.stride}, tasks, count);
    } else if (slots->halved) {
        attend_from<Half>(team, job, slots, {static_cast<Half*>(slots->keys), width}, {static_cast<Half*>(slots->values), width}, tasks, count);
    } else {
        attend_from<float>(team, job, slots, {static_cast<float*>(slots->keys), width}, {static_cast<float*>(slots->values), width}, tasks, count);
    }
}
