// What a search needs from a row of logits, without a softmax or a sort of the whole vocabulary.
#pragma once

void log_sum_exp(const Worker& worker, const float* logits, Size rows, Size width, float* output) {
    for (auto [row, end] = worker.share(rows); row < end; ++row) {
        const float* own = logits + row * width;
        const float top = largest(own, width);
        Floats total = {};
        Size at = 0;
        for (; at + LANES <= width; at += LANES) total += decay(load(own + at) - top);
        total += fill_beyond(decay(load(own + at, width - at) - top), width - at, 0);
        output[row] = top + logf(sum_lanes(total));
    }
}

// The `count` highest, highest first, and the lower id first among equals. Where a row has fewer
// above minus infinity, the rest are minus infinity at id 0.
inline void best_of_row(const float* row, Size width, Size count, float* kept, std::int64_t* ids) {
    for (Size place = 0; place < count; ++place) kept[place] = -INFINITE, ids[place] = 0;
    for (Size at = 0; at < width; at += LANES) {
        for (const Floats lowest = splat(kept[count - 1]); at + 4 * LANES < width; at += 4 * LANES) {
            Floats top = lowest;
            for (Size v = 0; v < 4; ++v) top = maximum(load(row + at + v * LANES), top);
            if (any_greater(top, lowest)) break;
        }
        if (!any_greater(load(row + at, width - at), splat(kept[count - 1]))) continue;
        for (Size id = at; id < least(at + LANES, width); ++id) {
            if (!(row[id] > kept[count - 1])) continue;
            Size place = count - 1;
            for (; place > 0 && row[id] > kept[place - 1]; --place) {
                kept[place] = kept[place - 1], ids[place] = ids[place - 1];
            }
            kept[place] = row[id], ids[place] = id;
        }
    }
}

void best(const Worker& worker, const float* logits, Size rows, Size width, Size count, float* values,
          std::int64_t* ids) {
    for (auto [row, end] = worker.share(rows); row < end; ++row) {
        best_of_row(logits + row * width, width, count, values + row * count, ids + row * count);
    }
}

inline float precise_product(const float* input, const std::int16_t* weights, Size count) {
    Floats sum = {};
    Size at = 0;
    for (; at + LANES <= count; at += LANES) {
        sum = multiply_add(load(input + at), to_floats(load_shorts(weights + at)), sum);
    }
    float total = sum_lanes(sum);
    for (; at < count; ++at) total += input[at] * weights[at];
    return total;
}

void rescore(const Worker& worker, const Weights& weights, const RescoreJob& job) {
    float* rotated = own_room(worker, weights.depth + 3 * job.count);
    auto* ids = reinterpret_cast<std::int64_t*>(rotated + weights.depth);
    for (auto [row, end] = worker.share(job.rows); row < end; ++row) {
        const float* input = job.input + row * weights.inputs;
        float* output = job.output + row * weights.outputs;
        best_of_row(output, weights.outputs, job.count, reinterpret_cast<float*>(ids + job.count), ids);
        if (!job.table) rotate(input, weights.inputs, weights.depth, rotated);
        for (Size place = 0; place < job.count; ++place) {
            const Size id = ids[place];
            const float sum = job.table ? precise_product(input, job.table + id * weights.inputs, weights.inputs) * job.steps[id]
                                        : column_product(rotated, column_of(weights, id), weights.depth) * *scales_of(weights, id);
            output[id] = sum + scales_of(weights, id)[STRIP];
        }
    }
}
