// Add and norm, one row at a time, so that the row is read from memory once.
#pragma once

inline void norm_row(const NormJob& job, Size row) {
    const Size width = job.width;
    float* output = job.output + row * width;
    Floats total = {};
    for (Size at = 0; at < width; at += LANES) {
        Floats x = load(job.input + row * width + at, width - at);
        if (job.update) x += load(job.update + row * width + at, width - at);
        store(output + at, x, width - at);
        total += x;
    }
    const float mean = job.bias ? sum_lanes(total) / width : 0;
    Floats squares = {};
    for (Size at = 0; at < width; at += LANES) {
        Floats x = load(output + at, width - at) - mean;
        if (width - at < LANES) x = fill_beyond(x, width - at, 0);
        squares = multiply_add(x, x, squares);
    }
    const float factor = 1 / __builtin_sqrtf(sum_lanes(squares) / width + job.epsilon);
    for (Size at = 0; at < width; at += LANES) {
        const Size left = width - at;
        const Floats x = (load(output + at, left) - mean) * factor;
        const Floats bias = job.bias ? load(job.bias + at, left) : splat(0);
        store(output + at, multiply_add(x, load(job.weight + at, left), bias), left);
    }
}

void add_norm(const Team& team, const NormJob& job) {
#pragma omp parallel for num_threads(team.threads) schedule(static) if (job.rows > 8)
    for (Size row = 0; row < job.rows; ++row) norm_row(job, row);
}
