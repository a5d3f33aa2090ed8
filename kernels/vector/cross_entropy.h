// The loss over a vocabulary and its gradient, in one visit to each row of logits.
#pragma once

inline float cross_entropy_row(const LossJob& job, float* row, Size target) {
    const Size width = job.width;
    const float top = largest(row, width), chosen = row[target] - top;
    Floats total = {}, gaps = {};
    for (Size at = 0; at < width; at += LANES) {
        Floats gap = load(row + at, width - at) - top;
        if (width - at < LANES) gap = fill_beyond(gap, width - at, 0);
        gaps += gap;
        // Smaller chances change nothing, and their products would be slow subnormal numbers.
        Floats weight = if_less(gap, splat(-40), splat(0), exponential(gap));
        if (width - at < LANES) weight = fill_beyond(weight, width - at, 0);
        store(row + at, weight, width - at);
        total += weight;
    }
    const float sum = sum_lanes(total), spread = job.smoothing / width;
    const Floats factor = splat(job.scale / sum), even = splat(-job.scale * spread);
    for (Size at = 0; at < width; at += LANES) {
        store(row + at, multiply_add(load(row + at, width - at), factor, even), width - at);
    }
    row[target] -= job.scale * (1 - job.smoothing);
    return logf(sum) - (1 - job.smoothing) * chosen - spread * sum_lanes(gaps);
}

void cross_entropy(const Worker& worker, const LossJob& job) {
    for (auto [row, end] = worker.share(job.rows); row < end; ++row) {
        job.losses[row] = cross_entropy_row(job, job.logits + row * job.width, job.targets[row]);
    }
}
