// Small helpers of the portable code. The vector side has its own copies: see routines.h.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "routines.h"

namespace crosshead {

inline void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

inline Size divide_up(Size size, Size step) { return (size + step - 1) / step; }
inline Size round_up(Size size, Size step) { return divide_up(size, step) * step; }

inline bool all_within(const std::int64_t* indices, Size count, Size end) {
    return std::all_of(indices, indices + count, [&](Size index) { return 0 <= index && index < end; });
}

}  // namespace crosshead
