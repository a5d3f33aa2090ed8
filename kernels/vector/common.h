// Small helpers for rows whose length is no multiple of a vector's.
#pragma once

constexpr float INFINITE = __builtin_inff();
constexpr Size LINE = 64;  // bytes in a cache line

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

inline Floats fill_beyond(Floats x, Size left, float filler) {
    for (Size lane = left; lane < LANES; ++lane) x[lane] = filler;
    return x;
}

inline Floats to_floats(Integers x) { return __builtin_convertvector(x, Floats); }
inline Floats magnitude(Floats x) { return Floats(Integers(x) & 0x7fffffff); }

inline float largest(const float* row, Size count) {
    Floats top = splat(-INFINITE);
    Size at = 0;
    for (; at + LANES <= count; at += LANES) top = maximum(load(row + at), top);
    float result = -INFINITE;
    for (Size lane = 0; lane < LANES; ++lane) result = top[lane] > result ? top[lane] : result;
    for (; at < count; ++at) result = row[at] > result ? row[at] : result;
    return result;
}

template <typename Item>
Item* reserve(const Team& team, Size count) {
    return static_cast<Item*>(team.reserve(team.owner, count * Size(sizeof(Item))));
}
