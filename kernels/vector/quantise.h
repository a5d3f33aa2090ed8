// Rounds a row to 8 bits, after rotating it.
#pragma once

// What gives numbers in steps. A row too small to square counts as zeros.
inline float factor_of(float step) { return step > 1e-18f ? 1 / step : 0; }

// Hands each run of bytes to `keep`, and returns the value of one step.
template <typename Keep>
inline float round_row(const float* row, Size count, Size depth, Operand operand, float* rotated, Keep keep) {
    rotate(row, count, depth, rotated);
    const float step = smallest_step(rotated, depth, operand), factor = factor_of(step);
    for (Size at = 0; at < depth; at += RUN) keep(at, to_bytes(rotated + at, factor));
    return step;
}

float quantise(const float* row, Size count, Size depth, Operand operand, float* rotated, std::int8_t* steps) {
    return round_row(row, count, depth, operand, rotated, [steps](Size at, Bytes bytes) { memcpy(steps + at, &bytes, RUN); });
}
