// Add and norm, one row at a time, so that the row is read from memory once.
#pragma once

inline void norm_head(const NormJob& job, Size row, Size head) {
    const Size width = job.width, start = (row * job.heads + head) * width;
    const float* input = job.input + (job.stride ? row * job.stride + head * width : start);
    float* output = job.output + start;
    Floats total = {};
    for (Size at = 0; at < width; at += LANES) {
        Floats x = load(input + at, width - at);
        if (job.update) x += load(job.update + start + at, width - at);
        store(output + at, x, width - at);
        total += x;
    }
    const float mean = job.centred ? sum_lanes(total) / width : 0;
    Floats squares = {};
    for (Size at = 0; at < width; at += LANES) {
        Floats x = load(output + at, width - at) - mean;
        if (width - at < LANES) x = fill_beyond(x, width - at, 0);
        squares = multiply_add(x, x, squares);
    }
    const float factor = 1 / sqrtf(sum_lanes(squares) / width + job.epsilon);
    for (Size at = 0; at < width; at += LANES) {
        const Size left = width - at;
        const Floats bias = job.bias ? load(job.bias + at, left) : splat(0);
        Floats x = multiply_add((load(output + at, left) - mean) * factor, load(job.weight + at, left), bias);
        if (job.residual) x += load(job.residual + start + at, left);
        store(output + at, x, left);
    }
}

void add_norm(const Worker& worker, const NormJob& job) {
    for (auto [row, end] = worker.share(job.rows); row < end; ++row) {
        for (Size head = 0; head < job.heads; ++head) norm_head(job, row, head);
    }
}
