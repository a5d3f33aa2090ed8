// Attention for many queries, in float32. Arithmetic is the limit, so both products run as tiles over
// contiguous copies of the keys and values, which all the heads of a group share.
#pragma once

template <typename Number>
inline void gather(const AttentionJob& job, const AttentionTask& task, Stored<Number> stored, Span keys, float* to) {
    const Size width = job.head_width;
    for (Size key = keys.first; key < keys.end; ++key) {
        const Number* from = head_of(job, task, stored, key);
        by_vectors(width, [=](Size at, Size left) { store(to + key * width + at, load(from + at, left), left); });
    }
}

inline bool is_finite(const float* row, Size count) {
    Floats zeros = {};
    by_vectors(count, [&](Size at, Size left) { zeros = multiply_add(load(row + at, left), splat(0), zeros); });
    return sum_lanes(zeros) == 0;
}

inline Size tiles_room(const AttentionJob& job, const AttentionTask& task) {
    return round_up(task.keys, PANEL) * (QUERIES + 2 * job.head_width);
}

template <typename Number>
void attend_in_tiles(const AttentionJob& job, const AttentionTask& task, Stored<Number> keys,
                     Stored<Number> values, float* scratch) {
    const Size width = job.head_width, stride = job.heads * width, padded = round_up(task.keys, PANEL);
    float *scores = scratch, *key_panels = scores + QUERIES * padded, *gathered = key_panels + padded * width;
    const Span seen = keys_in_sight(job, task);
    const Size end = round_up(seen.end, PANEL);
    gather(job, task, keys, seen, gathered);
    for (Size at = seen.end * width; at < end * width; ++at) gathered[at] = 0;
    to_panels({gathered + seen.first * width, 1, width}, width, end - seen.first, key_panels + seen.first * width);
    gather(job, task, values, seen, gathered);
    for (Size head = task.first_head; head < task.first_head + task.heads; ++head) {
        for (Size first = task.part.first; first < task.part.end; first += QUERIES) {
            const Size count = least(QUERIES, task.part.end - first);
            const auto [skipped, position, visible] = sight_of(job, task, first, count);
            float *output = job.output + (task.first_query + first) * stride + head * width, factors[QUERIES];
            near_product({queries_at(job, task, head, first), job.query.stride, 1}, {key_panels + skipped * width, PANEL},
                         width * PANEL, count, round_up(visible, PANEL), width, {scores, padded, {}});
            for (Size own = 0; own < count; ++own) {
                float* row = scores + own * padded;
                if (job.bias) scale_row(row, round_up(visible, LANES), job.scale), add_bias(job, head, position + own, row, visible);
                if (job.window) hide_far_keys(job, position + own, row, visible);
            }
            unnormalised_softmax({scores, padded, count, job.causal ? position + 1 : visible, job.causal, round_up(visible, LANES)},
                                 job.bias ? 1 : job.scale, factors);
            const Rows seen_values = {gathered + skipped * width, width};
            near_product({scores, padded, 1}, seen_values, PANEL, count, width, visible, {output, stride, {}});
            // A later token's infinite value spoils even a weight of zero, and other prompts may share these tokens.
            for (Size own = 0, spoilt = job.causal && !is_finite(output, width); spoilt && own < count; ++own) {
                near_product({scores + own * padded, padded, 1}, seen_values, PANEL, 1, width, position + own + 1, {output + own * stride, stride, {}});
            }
            for (Size own = 0; own < count; ++own) scale_row(output + own * stride, width, factors[own]);
        }
    }
}
