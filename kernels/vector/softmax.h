// Softmax over rows of attention scores.
#pragma once

struct Scores {
    float* data;
    Size stride, rows;
    Size visible;  // keys that the first row may see
    bool causal;   // and each further row one more
    Size span;     // whole vectors that cover them all
};

inline void scale_row(const float* row, Size count, float factor, float* to) {
    by_vectors(count, [=](Size at, Size left) { store(to + at, load(row + at, left) * factor, left); });
}

inline void scale_row(float* row, Size count, float factor) { scale_row(row, count, factor, row); }

// Leaves weights that are still to be multiplied by each row's factor, and zeros for hidden keys. Each
// stage goes over all rows, so that the processor need not wait for one short row's sums.
inline void unnormalised_softmax(const Scores scores, float scale, float* factors) {
    for (Size row = 0; row < scores.rows; ++row) {
        const float* own = scores.data + row * scores.stride;
        const Size visible = scores.visible + (scores.causal ? row : 0), whole = visible / LANES * LANES;
        Floats top = splat(-INFINITE);
        if (whole < visible) top = fill_beyond(load(own + whole) * scale, visible - whole, -INFINITE);
        for (Size key = 0; key < whole; key += LANES) top = maximum(load(own + key) * scale, top);
        factors[row] = largest_lane(top);
    }
    for (Size row = 0; row < scores.rows; ++row) {
        float* own = scores.data + row * scores.stride;
        const Size visible = scores.visible + (scores.causal ? row : 0);
        const float top = factors[row];
        Floats total = {};
        Size key = 0;
        for (; key < visible; key += LANES) {
            const Floats weight = fill_beyond(decay(load(own + key) * scale - top), visible - key, 0);
            store(own + key, weight);
            total += weight;
        }
        for (; key < scores.span; key += LANES) store(own + key, splat(0));
        factors[row] = visible ? 1 / sum_lanes(total) : 0;
    }
}
