// Attention for many queries, with both products in 16-bit integers, which multiply twice as fast.
//
// Each query, key and value has a scale of its own. A value's cannot be taken out of the sum over keys,
// so its logarithm is added to that key's score, and the weights carry it.
#pragma once

constexpr float LENGTH_STEPS = 32000;  // in a query or a key, so that by Cauchy and Schwarz a product fits
// So many keys' weights times their values fit in 32 bits.
constexpr Size SUMMED_KEYS = 64;
constexpr float WEIGHT_STEPS = 32767, VALUE_STEPS = 1023;

using Short MAY_ALIAS = std::int16_t;

// A tile of rows times vectors of columns. Both sides hold pairs of neighbours along the depth.
template <Size VECTORS, typename Finish>
NEVER_INLINE void multiply_pairs(const Group* left, Size left_stride, const Group* right, Size right_stride,
                                              Size pairs, const Finish& given) {
    Integers sums[TILE_ROWS][VECTORS];
#pragma GCC unroll 24
    for (Size index = 0; index < TILE_ROWS * VECTORS; ++index) sums[index / VECTORS][index % VECTORS] = Integers{};
    const Group* end = left + pairs;
    do {  // with a test before the loop, GCC spills sums
        Integers factors[VECTORS];
#pragma GCC unroll 4
        for (Size v = 0; v < VECTORS; ++v) factors[v] = Integers(load(reinterpret_cast<const float*>(right) + v * LANES));
#pragma GCC unroll 6
        for (Size row = 0; row < TILE_ROWS; ++row) {
            const Integers repeated = Integers{} + left[row * left_stride];
#pragma GCC unroll 4
            for (Size v = 0; v < VECTORS; ++v) add_pairs(sums[row][v], repeated, factors[v]);
        }
    } while (right += right_stride, ++left < end);
    const Finish finish = given;
#pragma GCC unroll 24
    for (Size index = 0; index < TILE_ROWS * VECTORS; ++index) {
        finish(index / VECTORS, index % VECTORS * LANES, to_floats(sums[index / VECTORS][index % VECTORS]));
    }
}

// Rounds a query or a key, padded to whole vectors, and returns the value of one step.
template <typename Number>
inline float round_by_length(const Number* row, Size width, Group* pairs) {
    Floats squares = {};
    by_vectors(width, [&](Size at, Size left) { squares = multiply_add(load(row + at, left), load(row + at, left), squares); });
    const float step = sqrtf(sum_lanes(squares)) / LENGTH_STEPS, factor = factor_of(step);
    by_vectors(width, [=](Size at, Size left) { store_shorts(reinterpret_cast<Short*>(pairs) + at, nearest(load(row + at, left) * factor)); });
    return step;
}

// One head's keys and values, rounded, and room for a block of queries.
class RoundedHead {
public:
    static Size room(const AttentionJob& job, const AttentionTask& task) {
        const Size wide = round_up(job.head_width, PANEL);
        return round_up(task.keys, PANEL) * (wide + 3 + QUERIES * 3 / 2) + (PANEL + 2 * QUERIES) * wide + 2 * QUERIES * LANES;
    }

    RoundedHead(const AttentionJob& job, const AttentionTask& task, float* scratch)
        : job_(job), task_(task), pairs_(round_up(job.head_width, LANES) / 2), wide_(round_up(job.head_width, PANEL / 2)),
          padded_(round_up(task.keys, PANEL)), stride_(padded_ + LANES) {
        const auto take = [&](Size count) { return (scratch += count) - count; };
        const auto take_pairs = [&](Size count) { return reinterpret_cast<Group*>(take(count)); };
        keys_ = take_pairs(padded_ * pairs_), values_ = take_pairs(padded_ / 2 * wide_);
        key_steps_ = take(padded_), logarithms_ = take(padded_), reciprocals_ = take(padded_);
        scores_ = take(QUERIES * stride_), weights_ = take_pairs(QUERIES * stride_ / 2);
        sums_ = take(QUERIES * wide_), rows_ = take_pairs(PANEL * pairs_);
    }

    template <typename Number>
    void round_keys(Stored<Number> keys, Span seen) {
        for (Size first = seen.first; first < seen.end; first += PANEL) {
            for (Size key = first; key < first + PANEL; ++key) {  // past the end, the last is repeated
                key_steps_[key] = round_by_length(head_of(job_, task_, keys, least(key, seen.end - 1)), job_.head_width, rows_ + (key - first) * pairs_);
            }
            to_panels({reinterpret_cast<float*>(rows_), 1, pairs_}, pairs_, PANEL, reinterpret_cast<float*>(keys_ + first * pairs_));
        }
    }

    template <typename Number>
    void round_values(Stored<Number> values, Span seen) {
        const Size width = job_.head_width;
        for (Size key = seen.first; key < seen.end; key += 2) {
            const Number* rows[2];
            for (Size own = 0; own < 2; ++own) {
                const Number* row = rows[own] = head_of(job_, task_, values, least(key + own, seen.end - 1));
                Floats peaks = splat(1e-6f), broken = {};  // the second becomes NaN where a number is not finite
                by_vectors(width, [&](Size at, Size left) {
                    const Floats x = load(row + at, left);
                    peaks = maximum(magnitude(x), peaks), broken = multiply_add(x, splat(0), broken);
                });
                const float peak = largest_lane(peaks) + sum_lanes(broken);
                logarithms_[key + own] = logf(peak), reciprocals_[key + own] = 1 / peak;
            }
            const float first = VALUE_STEPS * reciprocals_[key], second = VALUE_STEPS * reciprocals_[key + 1];
            for (Size at = 0; at < wide_; at += LANES) {
                const Size from = least(at, width);
                const Integers low = nearest(load(rows[0] + from, width - at) * first), high = nearest(load(rows[1] + from, width - at) * second);
                store(reinterpret_cast<float*>(values_ + key / 2 * wide_ + at), Floats((low & 0xffff) | Integers(Bits(high) << 16)));
            }
        }
        for (Size key = round_up(seen.end, 2); key < round_up(seen.end, PANEL); ++key) logarithms_[key] = reciprocals_[key] = 0;
    }

    void attend(Size head, Size first) {
        const Size count = least(QUERIES, task_.part.end - first), width = job_.head_width;
        const Sight sight = sight_of(job_, task_, first, count);
        score(queries_at(job_, task_, head, first), count, sight);
        float factors[QUERIES];
        for (Size own = 0; own < count; ++own) {
            float* row = scores_ + own * stride_;
            if (job_.bias) add_bias(job_, head, sight.position + own, row, sight.visible);
            if (job_.window) hide_far_keys(job_, sight.position + own, row, sight.visible);
        }
        weigh(count, sight, factors);
        sum_values(count, sight);
        for (Size own = 0; own < count; ++own) {
            scale_row(sums_ + own * wide_, width, factors[own], job_.output + ((task_.first_query + first + own) * job_.heads + head) * width);
        }
    }

private:
    // Tiles are always whole. Their spare rows multiply whatever integers lie there, and are never read.
    NEVER_INLINE void score(const float* queries, Size count, Sight sight) {
        float steps[QUERIES] = {};
        for (Size own = 0; own < count; ++own) {
            steps[own] = job_.scale * round_by_length(queries + own * job_.query.stride, job_.head_width, rows_ + own * pairs_);
        }
        for (Size key = 0; key < sight.visible; key += PANEL) {
            const float *key_steps = key_steps_ + sight.skipped + key, *logarithms = logarithms_ + sight.skipped + key;
            for (Size first = 0; first < count; first += TILE_ROWS) {
                const auto finish = [=, to = scores_ + first * stride_ + key, stride = stride_, own = steps + first](Size row, Size at, Floats sum) {
                    store(to + row * stride + at, multiply_add(sum, load(key_steps + at) * own[row], load(logarithms + at)));
                };
                multiply_pairs<TILE_VECTORS>(rows_ + first * pairs_, pairs_, keys_ + (sight.skipped + key) * pairs_, PANEL, pairs_, finish);
            }
        }
    }

    // Leaves rounded weights, and what each row's sum of values is to be multiplied by.
    NEVER_INLINE void weigh(Size count, Sight sight, float* factors) {
        const auto visible = [&](Size row) { return job_.causal ? sight.position + 1 + row : sight.visible; };
        for (Size row = 0; row < count; ++row) factors[row] = largest(scores_ + row * stride_, visible(row));
        const float* reciprocals = reciprocals_ + sight.skipped;
        for (Size row = 0; row < count; ++row) {
            const float *scores = scores_ + row * stride_, top = factors[row];
            Short* weights = reinterpret_cast<Short*>(weights_) + row * stride_;
            Floats total = {};
            by_vectors(visible(row), [&](Size at, Size left) INLINED_LAMBDA {
                const Floats weight = fill_beyond(decay(load(scores + at) - top), left, 0);
                total = multiply_add(weight, fill_beyond(load(reciprocals + at), left, 0), total);
                store_shorts(weights + at, nearest(weight * WEIGHT_STEPS));
            });
            for (Size at = round_up(visible(row), LANES); at < sight.visible; at += LANES) store_shorts(weights + at, Integers{});
            factors[row] = 1 / (sum_lanes(total) * WEIGHT_STEPS * VALUE_STEPS);
        }
    }

    NEVER_INLINE void sum_values(Size count, Sight sight) {
        memset(sums_, 0, QUERIES * wide_ * sizeof(float));
        for (Size key = 0; key < sight.visible; key += SUMMED_KEYS) {
            const Size pairs = divide_up(least(SUMMED_KEYS, sight.visible - key), 2);
            for (Size column = 0; column < wide_; column += PANEL) {
                const Group* values = values_ + (sight.skipped + key) / 2 * wide_ + column;
                for (Size first = 0; first < count; first += TILE_ROWS) {
                    const auto finish = [to = sums_ + first * wide_ + column, wide = wide_](Size row, Size at, Floats sum) {
                        store(to + row * wide + at, load(to + row * wide + at) + sum);
                    };
                    const Group* weights = weights_ + (first * stride_ + key) / 2;
                    wide_ - column < PANEL ? multiply_pairs<TILE_VECTORS / 2>(weights, stride_ / 2, values, wide_, pairs, finish)
                                           : multiply_pairs<TILE_VECTORS>(weights, stride_ / 2, values, wide_, pairs, finish);
                }
            }
        }
    }

    const AttentionJob& job_;
    const AttentionTask& task_;
    // `stride_` is no power of two, or the rows of scores would fight for the same lines of the cache.
    const Size pairs_, wide_, padded_, stride_;
    Group *keys_, *values_;  // (keys / PANEL, pairs, PANEL) and (keys / 2, wide)
    Group *rows_, *weights_;
    float *key_steps_, *logarithms_, *reciprocals_;  // the last two of each value's largest number
    float *scores_, *sums_;
};

template <typename Number>
void attend_rounded(const AttentionJob& job, const AttentionTask& task, Stored<Number> keys,
                    Stored<Number> values, float* scratch) {
    RoundedHead rounded(job, task, scratch);
    rounded.round_keys(keys, keys_in_sight(job, task));
    rounded.round_values(values, keys_in_sight(job, task));
    for (Size head = task.first_head; head < task.first_head + task.heads; ++head) {
        for (Size first = task.part.first; first < task.part.end; first += QUERIES) rounded.attend(head, first);
    }
}

constexpr Size FEWEST_ROUNDED = 96;  // keys; with fewer, rounding them costs more than it saves

// A causal query's result must not depend on how many tokens follow it, so there the length has no say.
inline bool is_rounded(const AttentionJob& job, const AttentionTask& task) {
    return job.rounded && (job.causal || task.keys >= FEWEST_ROUNDED);
}
