// Attention for a decoding step. Memory is the limit, so each key and value is read and converted once
// for all its readers: the heads of a group, and the beams of a source. Readers count (head, query).
#pragma once

constexpr Size READERS = 3;  // whose sums fit in the registers together

// Calls `visit(rows, first key, readers)` for each key/value head of KEYS rows, which past the end repeat the last.
// Meanwhile the next rows are fetched, and after the last, the first of those that come `later`.
template <typename Number, typename Visit>
inline void sweep(const AttentionJob& job, const AttentionTask& task, Stored<Number> stored, Stored<Number> later, Visit visit) {
    const Size width = job.head_width, first_column = task.first_head / job.group * width;
    const Size first_end = job.group - task.first_head % job.group;
    for (Size key = 0; key < task.keys; key += KEYS) {
        const Number *rows[KEYS], *next[KEYS];
        for (Size own = 0; own < KEYS; ++own) {
            rows[own] = stored.row(task, least(key + own, task.keys - 1));
            next[own] = key + KEYS < task.keys ? stored.row(task, least(key + KEYS + own, task.keys - 1)) : later.row(task, least(own, task.keys - 1));
        }
        for (Size head = 0, end = first_end, column = first_column; head < task.heads; head = end, end += job.group, column += width) {
            for (Size at = column; at < column + width; at += LINE / sizeof(Number)) {
                for (const Number* row : next) PREFETCH(row + at);
            }
            visit(rows, key, column, Span{head * task.queries, least(end, task.heads) * task.queries});
        }
    }
}

// The products of COUNT queries, which lie end to end, with four keys.
template <Size COUNT, typename Number>
inline void score_keys(const float* queries, const Number* const* rows, Size column, Size width, float* scores, Size stride) {
    Floats sums[COUNT][4];
#pragma GCC unroll 12
    for (Size index = 0; index < COUNT * 4; ++index) sums[index / 4][index % 4] = Floats{};
    by_vectors(width, [&](Size at, Size left) INLINED_LAMBDA {
#pragma GCC unroll 4
        for (Size row = 0; row < 4; ++row) {
            const Floats key = load(rows[row] + column + at, left);
#pragma GCC unroll 3
            for (Size own = 0; own < COUNT; ++own) sums[own][row] = multiply_add(load(queries + own * width + at, left), key, sums[own][row]);
        }
    });
#pragma GCC unroll 3
    for (Size own = 0; own < COUNT; ++own) store_four_sums(scores + own * stride, sums[own]);
}

inline Size padded_keys(const AttentionTask& task) { return round_up(task.keys, most(LANES, KEYS)); }

inline Size step_room(const AttentionJob& job, const AttentionTask& task) {
    return task.queries * task.heads * (padded_keys(task) + job.head_width + 1);
}

// `kept` gets the weights, if it is not null: (queries, heads, longest).
template <typename Number>
void attend_in_place(const AttentionJob& job, const AttentionTask& task, Stored<Number> keys,
                     Stored<Number> values, float* scratch, float* kept, Size longest) {
    const Size width = job.head_width, padded = padded_keys(task), readers = task.heads * task.queries;
    // Each reader's vector is first its query, and then the sum of its values.
    float *scores = scratch, *vectors = scores + readers * padded, *factors = vectors + readers * width;
    for (Size at = task.first_head / job.group * width; at < divide_up(task.first_head + task.heads, job.group) * width; at += LINE / sizeof(Number)) {
        for (Size key = 0; key < least(KEYS, task.keys); ++key) PREFETCH(keys.row(task, key) + at);
    }
    for (Size head = 0, reader = 0; head < task.heads; ++head) {
        for (Size query = 0; query < task.queries; ++query, ++reader) {
            const float* own = job.query.data + (task.first_query + query) * job.query.stride + (task.first_head + head) * width;
            memcpy(vectors + reader * width, own, width * sizeof(float));
        }
    }
    sweep(job, task, keys, values, [=](const Number* const (&rows)[KEYS], Size key, Size column, Span own) {
        for (Size reader = own.first; reader < own.end; reader += READERS) {
            for (Size four = 0; four < KEYS; four += 4) {
                float *queries = vectors + reader * width, *to = scores + reader * padded + key + four;
                switch (own.end - reader) {
                    case 1: score_keys<1>(queries, rows + four, column, width, to, padded); break;
                    case 2: score_keys<2>(queries, rows + four, column, width, to, padded); break;
                    default: score_keys<READERS>(queries, rows + four, column, width, to, padded);
                }
            }
        }
    });
    for (Size query = 0; query < task.queries; ++query) {
        const Size visible = visible_keys(job, task, query), position = position_of(task, query);
        for (Size head = 0; (job.bias || job.window) && head < task.heads; ++head) {
            float* own = scores + (head * task.queries + query) * padded;
            if (job.bias) scale_row(own, round_up(visible, LANES), job.scale), add_bias(job, task.first_head + head, position, own, visible);
            if (job.window) hide_far_keys(job, position, own, visible);
        }
        unnormalised_softmax({scores + query * padded, task.queries * padded, task.heads, visible, false, padded},
                             job.bias ? 1 : job.scale, factors + query * task.heads);
    }
    memset(vectors, 0, readers * width * sizeof(float));
    sweep(job, task, values, values, [=](const Number* const (&rows)[KEYS], Size key, Size column, Span own) {
        by_vectors(width, [&](Size at, Size left) INLINED_LAMBDA {
            Floats parts[KEYS];
#pragma GCC unroll 8
            for (Size row = 0; row < KEYS; ++row) parts[row] = load(rows[row] + column + at, left);
            for (Size reader = own.first; reader < own.end; ++reader) {
                const float* weights = scores + reader * padded + key;
                Floats sum = load(vectors + reader * width + at, left);
#pragma GCC unroll 8
                for (Size row = 0; row < KEYS; ++row) sum = multiply_add(splat(weights[row]), parts[row], sum);
                store(vectors + reader * width + at, sum, left);
            }
        });
    });
    for (Size head = 0, reader = 0; head < task.heads; ++head) {
        for (Size query = 0; query < task.queries; ++query, ++reader) {
            const Size place = (task.first_query + query) * job.heads + task.first_head + head;
            const float factor = factors[query * task.heads + head];
            scale_row(vectors + reader * width, width, factor, job.output + place * width);
            if (kept) scale_row(scores + reader * padded, task.keys, factor, kept + place * longest);
        }
    }
}
