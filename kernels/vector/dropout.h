// Dropout whose choices are a hash of each number's place, so the backward pass needs no mask.
#pragma once

// For the numbers from `place` on: 0 where dropped, and elsewhere what keeps the mean.
inline Floats survivors(const Dropout& dropout, Size place) {
    Bits x = Bits(lane_numbers()) + std::uint32_t(place + dropout.seed);
    x = (x ^ x >> 16) * 0x7feb352du ^ std::uint32_t(dropout.seed >> 32);
    x = (x ^ x >> 15) * 0x846ca68bu;
    const Floats draw = to_floats(Integers((x ^ x >> 16) >> 8));
    return if_less(draw, splat(float(std::int32_t(dropout.rate * (1 << 24)))), splat(0), splat(1 / (1 - dropout.rate)));
}

void drop(const Worker& worker, const Dropout& dropout, const float* input, Size count, float* output) {
    const Dropout own = dropout;
    const Span vectors = worker.share(divide_up(count, LANES));
    for (Size at = vectors.first * LANES; at < vectors.end * LANES; at += LANES) {
        store(output + at, load(input + at, count - at) * survivors(own, at), count - at);
    }
}
