// A few huge channels would leave no precision for the others, so before a row is rounded it is
// multiplied by a matrix R that spreads every channel over all. Weights get the same treatment,
// and as R Rᵀ is a multiple of the identity, the product changes only by that factor.
#pragma once

// Random signs, or the mean of a row, as after a ReLU, would gather in one channel.
struct Signs {
    float values[2 * BLOCK];
    constexpr Signs() : values() {
        std::uint32_t state = 1;
        for (float& value : values) state = state * 1664525 + 1013904223, value = state >> 31 ? -1 : 1;
    }
};
constexpr Signs SIGNS;

inline const float* signs_at(Size start, Size block) { return SIGNS.values + start / block * 24 % BLOCK; }

constexpr Size doublings(Size count) { return count > 1 ? 1 + doublings(count / 2) : 0; }

// A Hadamard transform within each block of this size.
template <Size SIZE>
inline void rotate_blocks(const float* row, Size count, float* rotated) {
    constexpr Size VECTORS = SIZE / LANES, STAGES = doublings(VECTORS);
    for (Size start = 0; start < count; start += SIZE) {
        const float* signs = signs_at(start, SIZE);
        if (count - start < SIZE) {
            for (Size at = start; at < start + SIZE; ++at) rotated[at] = at < count ? row[at] : 0;
            row = rotated;
        }
        Floats block[VECTORS];
#pragma GCC unroll 32
        for (Size v = 0; v < VECTORS; ++v) block[v] = butterflies(load(row + start + v * LANES) * load(signs + v * LANES));
#pragma GCC unroll 5
        for (int stage = 0; stage < STAGES; ++stage) {
#pragma GCC unroll 32
            for (Size v = 0; v < VECTORS; ++v) {
                const Size partner = v | Size(1) << stage;
                if (partner == v) continue;
                const Floats sum = block[v] + block[partner];
                block[partner] = block[v] - block[partner];
                block[v] = sum;
            }
        }
#pragma GCC unroll 32
        for (Size v = 0; v < VECTORS; ++v) store(rotated + start + v * LANES, block[v]);
    }
}

// The highest power of two that divides the depth: how far the Hadamard transform reaches, and the
// factor by which a product grows.
inline Size reach_of(Size depth) { return depth & -depth; }

// Mixes an odd number of parts, by a reflection in their mean.
inline void reflect(float* row, Size parts, Size length) {
    const Floats share = splat(-2.0f / parts);
    constexpr Size VECTORS = BLOCK / 2 / LANES;
    for (Size at = 0; at < length; at += VECTORS * LANES) {
        Floats sums[VECTORS] = {};
        for (Size part = at; part < parts * length; part += length) {
#pragma GCC unroll 16
            for (Size v = 0; v < VECTORS; ++v) sums[v] += load(row + part + v * LANES);
        }
        for (Size part = at; part < parts * length; part += length) {
#pragma GCC unroll 16
            for (Size v = 0; v < VECTORS; ++v) store(row + part + v * LANES, multiply_add(sums[v], share, load(row + part + v * LANES)));
        }
    }
}

inline void rotate(const float* row, Size count, Size depth, float* rotated) {
    const Size reach = reach_of(depth);
    (reach < BLOCK ? rotate_blocks<BLOCK / 2> : rotate_blocks<BLOCK>)(row, count, rotated);
    for (Size span = BLOCK; span < reach; span *= 2) {
        for (float* pair = rotated; pair < rotated + depth; pair += 2 * span) {
#pragma GCC unroll 4
            for (Size at = 0; at < span; at += LANES) {
                const Floats first = load(pair + at), second = load(pair + span + at);
                store(pair + at, first + second), store(pair + span + at, first - second);
            }
        }
    }
    // What is left is odd, as 15 in 960. One prime at a time mixes it more evenly than all at once.
    for (unsigned length = reach, left = depth / reach, prime = 3; left > 1; prime += 2) {
        for (; left % prime == 0; left /= prime, length *= prime) {
            for (Size start = 0; start < depth; start += prime * length) reflect(rotated + start, prime, length);
        }
    }
}

// Multiplies by Rᵀ, in place. But for its signs, R is symmetric.
void unrotate(float* row, Size depth) {
    const Size block = least(reach_of(depth), BLOCK);
    const auto flip = [=] {
        for (Size at = 0; at < depth; at += LANES) store(row + at, load(row + at) * load(signs_at(at, block) + at % block));
    };
    flip(), rotate(row, depth, depth, row), flip();
}
