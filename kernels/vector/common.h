// Small helpers for rows whose length is no multiple of a vector's.
#pragma once

constexpr float INFINITE = INFINITY;

inline Size least(Size a, Size b) { return a < b ? a : b; }
inline Size most(Size a, Size b) { return a > b ? a : b; }
inline Size divide_up(Size size, Size step) { return (size + step - 1) / step; }
inline Size round_up(Size size, Size step) { return divide_up(size, step) * step; }

// `left` is how many numbers the row still has. Lanes beyond them read as zero.
inline Floats load(const float* from, Size left) {
    return left >= LANES ? load(from) : load_part(from, most(left, 0));
}

inline void store(float* to, Floats x, Size left) {
    left >= LANES ? store(to, x) : store_part(to, x, most(left, 0));
}

inline Floats load(const Half* from, Size left) {
    if (left >= LANES) return load(from);
    Half part[LANES] = {};
    for (Size lane = 0; lane < left; ++lane) part[lane] = from[lane];
    return load(part);
}

inline void store(Half* to, Floats x, Size left) {
    if (left >= LANES) return store(to, x);
    Half part[LANES];
    store(part, x);
    for (Size lane = 0; lane < left; ++lane) to[lane] = part[lane];
}

inline Integers lane_numbers() {
    static constexpr std::int32_t NUMBERS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Integers lanes;
    memcpy(&lanes, NUMBERS, sizeof lanes);
    return lanes;
}

inline Floats fill_beyond(Floats x, Size left, float filler) {
    return left >= LANES ? x : if_less(to_floats(lane_numbers()), splat(float(left)), x, splat(filler));
}

inline Floats magnitude(Floats x) { return Floats(Integers(x) & 0x7fffffff); }

// Magnitudes compared as integers, so that NaN and infinity outrank every number.
inline Integers larger_bits(Integers bits, Floats x) { return maximum(bits, Integers(magnitude(x))); }

inline float largest_bits(Integers bits) {
    std::int32_t lanes[LANES], top = 0;
    memcpy(lanes, &bits, sizeof bits);
    for (const std::int32_t lane : lanes) top = lane > top ? lane : top;
    return __builtin_bit_cast(float, top);
}

inline float largest(const float* row, Size count) {
    Floats top = splat(-INFINITE), other = top;
    Size at = 0;
    for (; at + 2 * LANES <= count; at += 2 * LANES) {
        top = maximum(load(row + at), top), other = maximum(load(row + at + LANES), other);
    }
    float result = largest_lane(maximum(top, other));
    for (; at < count; ++at) result = row[at] > result ? row[at] : result;
    return result;
}

// Calls `visit(at, left)` for each vector of a row, with a constant `left` for the whole ones.
template <typename Visit>
inline void by_vectors(Size count, Visit visit) {
    Size at = 0;
    for (; at + LANES <= count; at += LANES) visit(at, LANES);
    if (at < count) visit(at, count - at);
}

// Room for this many floats, which is this worker's alone.
inline float* own_room(const Worker& worker, Size count) {
    const Size bytes = round_up(count * sizeof(float), 2 * LINE);
    return reinterpret_cast<float*>(static_cast<char*>(worker.reserve(worker.count * bytes)) + worker.index * bytes);
}
