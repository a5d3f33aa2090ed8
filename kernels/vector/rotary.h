// Rotary positions. A row's angles are worked out once, and serve all its heads.
#pragma once

void rotate_heads(const Team& team, const RotaryJob& job) {
    const Size half = job.head_width / 2, share = round_up(job.head_width, LINE);
    float* scratch = reserve<float>(team, team.threads * share);
#pragma omp parallel for num_threads(team.threads) schedule(static) if (job.rows > 8)
    for (Size row = 0; row < job.rows; ++row) {
        float *cosines = scratch + omp_get_thread_num() * share, *sines = cosines + half;
        for (Size at = 0; at < half; ++at) {
            const float angle = float(job.positions[row]) * job.speeds[at];
            cosines[at] = __builtin_cosf(angle), sines[at] = __builtin_sinf(angle);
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
