// Where a task's keys lie, and which of them each query sees.
#pragma once

constexpr Size KEYS = 8;  // that are read together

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

// Adds the bias for each key's distance to one query's scores.
inline void add_bias(const AttentionJob& job, Size head, Size position, float* scores, Size visible) {
    const float* bias = job.bias + head * (2 * job.reach + 1) + job.reach;
    const Size near = most(position - job.reach, 0), far = least(position + job.reach, visible);
    for (Size key = 0; key < least(near, visible); ++key) scores[key] += bias[-job.reach];
    for (Size key = near; key < far; ++key) scores[key] += bias[key - position];
    for (Size key = most(far, 0); key < visible; ++key) scores[key] += bias[job.reach];
}

// The keys that some queries see between them. Under a window, whole panels of early keys are left
// out, and the rest counts from `skipped`.
struct Sight {
    Size skipped, position, visible;  // `position` is the first query's
};

inline Sight sight_of(const AttentionJob& job, const AttentionTask& task, Size first, Size count) {
    const Size skipped = job.window ? most(position_of(task, first) - job.window + 1, 0) / PANEL * PANEL : 0;
    const Size position = position_of(task, first) - skipped, visible = visible_keys(job, task, first + count - 1) - skipped;
    return {skipped, position, job.window ? least(visible, position + count - 1 + job.window) : visible};
}

// The keys that a task's part of the queries sees.
inline Span keys_in_sight(const AttentionJob& job, const AttentionTask& task) {
    const Sight all = sight_of(job, task, task.part.first, task.part.end - task.part.first);
    return {all.skipped, all.skipped + all.visible};
}

// One head's numbers of a key, while those of a later key are fetched.
template <typename Number>
inline const Number* head_of(const AttentionJob& job, const AttentionTask& task, Stored<Number> stored, Size key) {
    const Size column = task.first_head / job.group * job.head_width;
    const Number* ahead = stored.row(task, least(key + KEYS, task.keys - 1)) + column;
    for (Size at = 0; at < job.head_width; at += LINE / sizeof(Number)) PREFETCH(ahead + at);
    return stored.row(task, key) + column;
}

// The first of a block's queries, while those of the next block are fetched.
inline const float* queries_at(const AttentionJob& job, const AttentionTask& task, Size head, Size first) {
    const float* queries = job.query.data + (task.first_query + first) * job.query.stride + head * job.head_width;
    for (Size own = QUERIES; own < least(2 * QUERIES, task.part.end - first); ++own) {
        for (Size at = 0; at < job.head_width; at += LINE / sizeof(float)) PREFETCH(queries + own * job.query.stride + at);
    }
    return queries;
}
