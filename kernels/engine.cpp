#include "engine.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <stdexcept>

namespace crosshead {
namespace {

// Each calling thread gets an OpenMP team of its own. Side by side they would fight for the cores.
std::mutex turn;

void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

Size round_up(Size size, Size step) { return (size + step - 1) / step * step; }

Memory allocate(Size bytes) {
    void* memory = nullptr;
    if (posix_memalign(&memory, 64, std::max<Size>(bytes, 1))) throw std::bad_alloc();
    return {memory, std::free};
}

bool all_within(const std::int64_t* cells, Size count, Size capacity) {
    return std::all_of(cells, cells + count, [&](Size cell) { return 0 <= cell && cell < capacity; });
}

std::vector<AttentionTask> plan(const AttentionJob& job, const Sequences& sequences,
                                const Cells* cells, int threads) {
    const Size count = sequences.queries.size();
    require(sequences.keys.size() == sequences.queries.size(), "every sequence needs both lengths");
    // A step takes all heads at once, unless that would leave threads idle.
    const Size step_heads = std::clamp<Size>(count * job.heads / threads, 1, job.heads);
    std::vector<AttentionTask> tasks;
    Size first_query = 0, first_key = 0;
    for (Size index = 0; index < count; ++index) {
        const Size queries = sequences.queries[index], keys = sequences.keys[index];
        require(queries >= 0 && keys >= 0, "a length is negative");
        require(queries <= sequences.query_rows - first_query, "the layout exceeds the queries");
        require(!job.causal || queries <= keys, "a causal sequence has more queries than keys");
        const std::int64_t* own = cells ? cells->table + index * cells->longest : nullptr;
        require(cells ? keys <= cells->longest && all_within(own, keys, cells->capacity)
                      : keys <= sequences.key_rows - first_key,
                "the layout exceeds the keys");
        const Size heads = queries <= FEW_QUERIES ? step_heads : 1;
        for (Size head = 0; queries && head < job.heads; head += heads) {
            tasks.push_back({first_query, queries, first_key, keys, own, head, std::min(heads, job.heads - head)});
        }
        first_query += queries;
        first_key += keys;
    }
    require(first_query == sequences.query_rows, "the layout leaves queries over");
    return tasks;
}

}  // namespace

std::vector<std::string> instruction_sets() {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return {};
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512vnni")) {
        return {"avx512_vnni", "avx2", "avx2_8bit"};
    }
    return {"avx2", "avx2_8bit"};
}

Engine::Engine(const std::string& instruction_set, int threads) : threads_(threads) {
    const auto sets = instruction_sets();
    require(std::count(sets.begin(), sets.end(), instruction_set), "this processor lacks that instruction set");
    require(threads >= 1, "threads must be at least 1");
    routines_ = instruction_set == "avx512_vnni" ? &avx512_vnni_routines : &avx2_routines;
    activation_limit_ = (instruction_set == "avx2" ? avx2_routines : avx512_vnni_routines).activation_limit;
}

Team Engine::team() {
    const auto reserve = [](void* owner, Size bytes) {
        Engine& engine = *static_cast<Engine*>(owner);
        if (bytes > engine.scratch_bytes_) {
            engine.scratch_ = allocate(bytes);
            engine.scratch_bytes_ = bytes;
        }
        return engine.scratch_.get();
    };
    return {threads_, reserve, this};
}

Matrix Engine::pack(const float* weight, const float* bias, Size outputs, Size inputs) {
    require(outputs >= 1 && inputs >= 1 && inputs <= MAX_INPUTS, "a linear layer takes 1 to 65536 inputs");
    const Size depth = round_up(inputs, ROTATION), padded = round_up(outputs, routines_->panel);
    const Size bytes = padded * (depth + 2 * sizeof(float) + sizeof(std::int32_t));
    Matrix matrix = {routines_, allocate(bytes), {}};
    std::memset(matrix.memory.get(), 0, bytes);

    auto* panels = static_cast<std::int8_t*>(matrix.memory.get());
    auto* scales = reinterpret_cast<float*>(panels + padded * depth);
    // The wider the layer, the coarser its activations, so that no sum can leave 32 bits.
    const int limit = int(std::min<Size>(activation_limit_, INT32_MAX / (WEIGHT_LIMIT * depth)));
    matrix.weights = {inputs, outputs, limit, panels, scales, scales + padded,
                      reinterpret_cast<std::int32_t*>(scales + 2 * padded)};
    if (bias) std::copy_n(bias, outputs, matrix.weights.bias);
    const std::lock_guard lock(turn);
    routines_->pack(team(), weight, matrix.weights);
    return matrix;
}

void Engine::linear(const Matrix& matrix, Activation activation, Rows input, Size rows, float* output) {
    require(matrix.routines == routines_, "the matrix was packed for another instruction set");
    if (rows == 0) return;
    const std::lock_guard lock(turn);
    routines_->linear(team(), matrix.weights, activation, input, rows, output);
}

void Engine::rescore(const Matrix& matrix, const RescoreJob& job) {
    require(job.count >= 1 && job.count <= matrix.weights.outputs, "count must be between 1 and the width");
    const std::lock_guard lock(turn);
    routines_->rescore(team(), matrix.weights, job);
}

void Engine::add_norm(const NormJob& job) {
    const std::lock_guard lock(turn);
    routines_->add_norm(team(), job);
}

void Engine::attend(AttentionJob job, const Sequences& sequences, const Cells* cells) {
    require(job.heads >= 1 && job.head_width >= 1, "attention needs heads");
    const auto tasks = plan(job, sequences, cells, threads_);
    const std::lock_guard lock(turn);
    if (cells) {
        require(all_within(cells->fresh, sequences.key_rows, cells->capacity), "a cell is outside the cache");
        const Size width = job.heads * job.head_width;
#pragma omp parallel for num_threads(threads_) schedule(static) if (sequences.key_rows > 8)
        for (Size row = 0; row < sequences.key_rows; ++row) {
            const Size at = cells->fresh[row] * width;
            std::copy_n(job.key.data + row * job.key.stride, width, cells->keys + at);
            std::copy_n(job.value.data + row * job.value.stride, width, cells->values + at);
        }
        job.key = {cells->keys, width};
        job.value = {cells->values, width};
    }
    routines_->attend(team(), job, tasks.data(), tasks.size());
}

std::vector<float> Engine::log_sum_exp(const float* logits, Size rows, Size width) {
    std::vector<float> output(rows);
    const std::lock_guard lock(turn);
    routines_->log_sum_exp(team(), logits, rows, width, output.data());
    return output;
}

void Engine::best(const float* logits, Size rows, Size width, Size count, float* values, std::int64_t* ids) {
    require(count >= 1 && count <= width, "count must be between 1 and the width");
    const std::lock_guard lock(turn);
    routines_->best(team(), logits, rows, width, count, values, ids);
}

void Engine::product(const ProductJob& job) {
    require(job.rows >= 1 && job.columns >= 1 && job.depth >= 1, "a product needs numbers on both sides");
    for (const Grid& grid : {job.left, job.right}) require(grid.down == 1 || grid.across == 1, "one stride must be 1");
    const std::lock_guard lock(turn);
    routines_->product(team(), job);
}

void Engine::drop(const Dropout& dropout, const float* input, Size count, float* output) {
    require(dropout.rate >= 0 && dropout.rate < 1, "the rate of dropout must be from 0 to below 1");
    const std::lock_guard lock(turn);
    routines_->drop(team(), dropout, input, count, output);
}

void Engine::cross_entropy(const LossJob& job) {
    require(all_within(job.targets, job.rows, job.width), "a target is outside the vocabulary");
    const std::lock_guard lock(turn);
    routines_->cross_entropy(team(), job);
}

void Engine::learn_attention(const AttentionJob& job, Learning learning, const Sequences& sequences) {
    require(job.heads >= 1 && job.head_width >= 1 && !job.bias, "attention needs heads, and no bias");
    require(learning.dropout.rate >= 0 && learning.dropout.rate < 1, "the rate of dropout must be from 0 to below 1");
    const auto tasks = plan(job, sequences, nullptr, threads_);
    Size key_rows = learning.longest = 0;
    for (std::size_t index = 0; index < sequences.keys.size(); ++index) {
        require(sequences.queries[index] > 0 && sequences.keys[index] > 0, "a sequence is empty");
        learning.longest = std::max(learning.longest, sequences.keys[index]);
        key_rows += sequences.keys[index];
    }
    require(key_rows == sequences.key_rows, "the layout leaves keys over");
    const std::lock_guard lock(turn);
    routines_->learn_attention(team(), job, learning, tasks.data(), tasks.size());
}

}  // namespace crosshead
