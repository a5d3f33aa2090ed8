// What a search needs from a row of logits, without a softmax or a sort of the whole vocabulary.
#pragma once

void log_sum_exp(const Team& team, const float* logits, Size rows, Size width, float* output) {
#pragma omp parallel for num_threads(team.threads) schedule(static) if (rows > 1)
    for (Size row = 0; row < rows; ++row) {
        const float* own = logits + row * width;
        const float top = largest(own, width);
        Floats total = {};
        Size at = 0;
        for (; at + LANES <= width; at += LANES) total += exponential(load(own + at) - top);
        total += exponential(fill_beyond(load(own + at, width - at) - top, width - at, -INFINITE));
        output[row] = top + __builtin_logf(sum_lanes(total));
    }
}

// The `count` highest of each row, highest first, and the lower id first among equals. Where a row
// has fewer above minus infinity, the rest are minus infinity at id 0.
void best(const Team& team, const float* logits, Size rows, Size width, Size count, float* values,
          std::int64_t* ids) {
#pragma omp parallel for num_threads(team.threads) schedule(static) if (rows > 1)
    for (Size row = 0; row < rows; ++row) {
        const float* own = logits + row * width;
        float* kept = values + row * count;
        std::int64_t* kept_ids = ids + row * count;
        for (Size place = 0; place < count; ++place) kept[place] = -INFINITE, kept_ids[place] = 0;
        for (Size at = 0; at < width; at += LANES) {
            if (!any_greater(load(own + at, width - at), splat(kept[count - 1]))) continue;
            for (Size id = at; id < least(at + LANES, width); ++id) {
                if (!(own[id] > kept[count - 1])) continue;
                Size place = count - 1;
                for (; place > 0 && own[id] > kept[place - 1]; --place) {
                    kept[place] = kept[place - 1], kept_ids[place] = kept_ids[place - 1];
                }
                kept[place] = own[id], kept_ids[place] = id;
            }
        }
    }
}
