#include "division.h"

#include "portable.h"

namespace crosshead {
namespace {

constexpr Size FEW_ROWS = 8 * TILE_ROWS;  // up to here, memory is the limit
constexpr Size BAND_BYTES = 192 * 1024;   // of activations: they stay in the level-2 cache
constexpr Size THINNEST_BAND = 2 * TILE_ROWS;
constexpr Size PIECES = 6;  // for each thread, so that whichever comes last is a small part of the time

// One task for each sequence, with all its heads. Beams that see the same source become one.
std::vector<AttentionTask> whole_tasks(const AttentionJob& job, const Sequences& sequences, const Slots* slots) {
    require(sequences.keys.size() == sequences.queries.size(), "every sequence needs both lengths");
    std::vector<AttentionTask> tasks;
    Size first_query = 0, first_key = 0;
    for (std::size_t index = 0; index < sequences.queries.size(); ++index) {
        const Size queries = sequences.queries[index], keys = sequences.keys[index];
        require(queries >= 0 && keys >= 0, "a length is negative");
        require(queries <= sequences.query_rows - first_query, "the layout exceeds the queries");
        require(!(job.causal || job.window) || queries <= keys, "a causal or local sequence has more queries than keys");
        const std::int64_t* own = slots ? slots->table + index * slots->longest : nullptr;
        require(slots ? keys <= slots->longest && all_within(own, keys, slots->capacity)
                      : keys <= sequences.key_rows - first_key,
                "the layout exceeds the keys");
        AttentionTask* last = tasks.empty() ? nullptr : &tasks.back();
        if (slots && !job.causal && !job.bias && !job.window && queries == 1 && last && last->in_place &&
            last->queries < MOST_BEAMS && last->keys == keys && std::equal(own, own + keys, last->slots)) {
            last->part.end = ++last->queries;
        } else if (queries) {
            // Starting at the window's edge, a result cannot depend on how many older keys are held.
            const Size old = job.window ? std::max<Size>(keys - queries - job.window + 1, 0) : 0;
            tasks.push_back({first_query, queries, first_key + old, keys - old, own ? own + old : own, 0, job.heads,
                             queries <= FEW_QUERIES || keys == 0, {0, queries}});
        }
        first_query += queries;
        first_key += keys;
    }
    require(first_query == sequences.query_rows, "the layout leaves queries over");
    return tasks;
}

}  // namespace

Span even_share(Size total, Size index, Size threads) {
    return {divide_up(total * index, threads), divide_up(total * (index + 1), threads)};
}

Size claim_size(Size left, Size most, Size threads) { return std::min(divide_up(left, 2 * threads), most); }

Cut cut_linear(const Weights& weights, Size rows, Size widest, Size threads) {
    // Memory gives a third more to a core that reads in several places at once.
    if (rows <= (weights.nibbles ? 1 : 4)) return {rows, STREAMS, true};
    // With fixed shares, each thread knows what to fetch for itself.
    if (rows <= FEW_ROWS) return {rows, widest, true};
    const Size strips = divide_up(weights.outputs, STRIP), wanted = PIECES * threads;
    const Size for_threads = std::min(divide_up(wanted, divide_up(strips, widest)), rows / THINNEST_BAND);
    const Size band = round_up(divide_up(rows, std::max(divide_up(rows * weights.depth, BAND_BYTES), for_threads)), TILE_ROWS);
    while (widest > 1 && divide_up(rows, band) * divide_up(strips, widest) < wanted) widest /= 2;
    return {band, widest, false};
}

std::vector<AttentionTask> attention_tasks(const AttentionJob& job, const Sequences& sequences, const Slots* slots,
                                           Size threads, bool divisible) {
    const auto whole = whole_tasks(job, sequences, slots);
    const auto cost = [](const AttentionTask& task) { return double(task.queries) * task.keys; };
    double total = 0;
    for (const AttentionTask& task : whole) total += cost(task) * job.heads / job.group;
    // A step takes all heads at once, unless that would leave threads idle.
    const Size count = whole.size();
    Size shares = 1;
    while (shares < job.heads && count * shares % threads && count * shares < PIECES * threads) ++shares;

    std::vector<AttentionTask> tasks;
    for (AttentionTask task : whole) {
        for (Size share = 0; task.in_place && share < shares; ++share) {
            const Span heads = even_share(job.heads, share, shares);
            task.first_head = heads.first, task.heads = heads.end - heads.first;
            tasks.push_back(task);
        }
        if (task.in_place) continue;
        // Each part copies the keys again, so there are no more than the threads need. The last
        // queries see the most keys, and go first.
        const Size parts = divisible && threads > 1 ? Size(cost(task) / total * PIECES * threads + 0.99) : 1;
        const Size size = round_up(divide_up(task.queries, std::max<Size>(parts, 1)), QUERIES);
        for (Size first = (task.queries - 1) / size * size; first >= 0; first -= size) {
            task.part = {first, std::min(first + size, task.queries)}, task.heads = job.group;
            for (task.first_head = 0; task.first_head < job.heads; task.first_head += job.group) tasks.push_back(task);
        }
    }
    return tasks;
}

}  // namespace crosshead
