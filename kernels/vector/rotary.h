// Rotary positions. A row's angles are worked out once, and serve all its heads.
#pragma once

void rotate_heads(const Worker& worker, const RotaryJob& job) {
    const Size half = job.head_width / 2;
    float *cosines = own_room(worker, job.head_width), *sines = cosines + half;
    for (auto [row, end] = worker.share(job.rows); row < end; ++row) {
        for (Size at = 0; at < half; ++at) {
            const float angle = float(job.positions[row]) * job.speeds[at];
            cosines[at] = cosf(angle), sines[at] = sinf(angle);
        }
        for (Size head = 0; head < job.heads; ++head) {
            const float* input = job.input.data + row * job.input.stride + head * job.head_width;
            float* output = job.output + (row * job.heads + head) * job.head_width;
            for (Size at = 0; at < half; at += LANES) {
                const Size left = half - at;
                const Floats first = load(input + at, left), second = load(input + half + at, left);
                const Floats cosine = load(cosines + at, left), sine = load(sines + at, left);
                store(output + at, multiply_add(first, cosine, -(second * sine)), left);
                store(output + half + at, multiply_add(second, cosine, first * sine), left);
            }
        }
    }
}
