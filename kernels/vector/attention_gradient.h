// Attention for training: with dropout on the weights, forwards or backwards. The backward pass
// works the weights out again, a block of queries at a time, so that none are stored.
#pragma once

inline void learn_head(const AttentionJob& job, const Learning& learning, const AttentionTask& task,
                       Size head, float* scratch) {
    const Size width = job.head_width, stride = job.heads * width, padded = round_up(task.keys, PANEL);
    const auto own = [&](Rows rows, Size first) {
        return Rows{rows.data + first * rows.stride + head * width, rows.stride};
    };
    const Rows keys = own(job.key, task.first_key), values = own(job.value, task.first_key);
    const bool backward = learning.output_gradient;
    float *weights = scratch, *slopes = weights + ROW_BLOCK * padded;
    float *key_panels = slopes + ROW_BLOCK * padded, *value_panels = key_panels + padded * width;
    to_panels({keys.data, 1, keys.stride}, width, task.keys, key_panels);
    if (backward) to_panels({values.data, 1, values.stride}, width, task.keys, value_panels);

    // The last queries go first: they see every key, so their gradients start every sum.
    for (Size end = task.queries; end > 0; end -= ROW_BLOCK) {
        const Size first = most(end - ROW_BLOCK, 0), count = end - first;
        const Size visible = visible_keys(job, task, end - 1), span = round_up(visible, LANES);
        const Size first_row = task.first_query + first, offset = first_row * stride + head * width;
        const Rows queries = own(job.query, first_row);
        const auto kept = [&](Size row, Size key) {
            if (learning.dropout.rate == 0) return splat(1);
            return survivors(learning.dropout, ((first_row + row) * job.heads + head) * learning.longest + key);
        };
        // Whole panels are quicker, and `unnormalised_softmax` clears what lies beyond the visible keys.
        const auto against = [&](Rows rows, const float* panels, float* to) {
            near_product({rows.data, rows.stride, 1}, {panels, PANEL}, width * PANEL, count,
                         round_up(visible, PANEL), width, {to, padded, {}});
        };
        against(queries, key_panels, weights);
        float factors[ROW_BLOCK];
        unnormalised_softmax({weights, padded, count, visible_keys(job, task, first), job.causal, span}, job.scale, factors);
        for (Size row = 0; row < count; ++row) scale_row(weights + row * padded, span, factors[row]);
        if (!backward) {
            for (Size row = 0; row < count && learning.dropout.rate > 0; ++row) {
                float* line = weights + row * padded;
                for (Size key = 0; key < span; key += LANES) store(line + key, load(line + key) * kept(row, key));
            }
            near_product({weights, padded, 1}, values, PANEL, count, width, visible, {job.output + offset, stride, {}});
            continue;
        }

        const Rows above = {learning.output_gradient + offset, stride};
        against(above, value_panels, slopes);
        for (Size row = 0; row < count; ++row) {  // back through the dropout and the softmax
            float *weight = weights + row * padded, *slope = slopes + row * padded;
            Floats total = {};
            for (Size key = 0; key < span; key += LANES) {
                const Floats through = load(slope + key, visible - key) * kept(row, key);
                total = multiply_add(through, load(weight + key), total);
                store(slope + key, through);
            }
            const float mean = sum_lanes(total);
            for (Size key = 0; key < span; key += LANES) {
                store(slope + key, (load(slope + key) - mean) * load(weight + key) * job.scale);
                store(weight + key, load(weight + key) * kept(row, key));
            }
        }
        const auto summed = [&](float* gradient) {
            float* to = gradient + task.first_key * stride + head * width;
            return Destination{to, stride, {end == task.queries ? nullptr : to, stride}};
        };
        near_product({slopes, padded, 1}, keys, PANEL, count, width, visible, {learning.query_gradient + offset, stride, {}});
        near_product({slopes, 1, padded}, queries, PANEL, visible, width, count, summed(learning.key_gradient));
        near_product({weights, 1, padded}, above, PANEL, visible, width, count, summed(learning.value_gradient));
    }
}

void learn_attention(const Worker& worker, const AttentionJob& job, const Learning& learning,
                     const AttentionTask* tasks, Size count) {
    const Size room = 2 * round_up(learning.longest, PANEL) * (ROW_BLOCK + job.head_width);
    float* scratch = own_room(worker, room);
    memset(scratch, 0, room * sizeof(float));  // the unused ends of panels are multiplied too
    for (Span own; own = worker.claim(count, 1), own.first < own.end;) {
        const AttentionTask& task = tasks[own.first];
        for (Size head = 0; head < task.heads; ++head) learn_head(job, learning, task, task.first_head + head, scratch);
    }
}
