#include "engine.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <stdexcept>

namespace crosshead {
namespace {

void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

Size divide_up(Size size, Size step) { return (size + step - 1) / step; }
Size round_up(Size size, Size step) { return divide_up(size, step) * step; }

constexpr Size CACHE_LINE = 64, HUGE_PAGE = 2 << 20, STRETCH = 16 * HUGE_PAGE;

Memory allocate(Size bytes, Size alignment = CACHE_LINE) {
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, std::max<Size>(bytes, 1))) throw std::bad_alloc();
    return {memory, std::free};
}

struct Stopwatch {
    double& seconds;
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

    ~Stopwatch() { seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); }
};

bool all_within(const std::int64_t* slots, Size count, Size capacity) {
    return std::all_of(slots, slots + count, [&](Size slot) { return 0 <= slot && slot < capacity; });
}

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
            ++last->queries;
        } else if (queries) {
            // Starting at the window's edge, a result cannot depend on how many older keys are held.
            const Size old = job.window ? std::max<Size>(keys - queries - job.window + 1, 0) : 0;
            tasks.push_back({first_query, queries, first_key + old, keys - old, own ? own + old : own, 0, job.heads,
                             queries <= FEW_QUERIES || keys == 0});
        }
        first_query += queries;
        first_key += keys;
    }
    require(first_query == sequences.query_rows, "the layout leaves queries over");
    return tasks;
}

std::vector<AttentionTask> plan(const AttentionJob& job, const Sequences& sequences, const Slots* slots, int threads) {
    const auto whole = whole_tasks(job, sequences, slots);
    // A step takes all heads at once, unless that would leave threads idle.
    const Size step_heads = divide_up(job.heads, Size(whole.size()) < 4 * threads ? threads : 1);
    std::vector<AttentionTask> tasks;
    for (AttentionTask task : whole) {
        const Size heads = task.in_place ? step_heads : 1;
        for (task.first_head = 0; task.first_head < job.heads; task.first_head += heads) {
            task.heads = std::min(heads, job.heads - task.first_head);
            tasks.push_back(task);
        }
    }
    return tasks;
}

}  // namespace

std::vector<std::string> instruction_sets() {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("f16c")) return {};
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512vnni")) {
        return {"avx512_vnni", "avx2"};
    }
    return {"avx2"};
}

void Table::look_up(const std::int64_t* ids, Size count, float* output) const {
    if (!all_within(ids, count, rows)) throw std::out_of_range("an id is outside the table");
    for (const std::int64_t* id = ids; id < ids + count; ++id, output += width) {
        const std::int16_t* row = numbers + *id * width;
        std::transform(row, row + width, output, [step = steps[*id]](std::int16_t x) { return x * step; });
    }
}

void* Room::reserve(Size wanted) {
    if (wanted > bytes) {
        memory.reset(), bytes = 0;
        memory = allocate(wanted), bytes = wanted;
    }
    return memory.get();
}

std::shared_ptr<void> Arena::take(Size bytes) {
    std::shared_ptr<void> stretch = stretch_.lock();
    if (!stretch || used_ + bytes > bytes_) {
        used_ = 0, bytes_ = std::max(round_up(bytes, HUGE_PAGE), STRETCH);
        stretch_ = stretch = allocate(bytes_, HUGE_PAGE);
        madvise(stretch.get(), bytes_, MADV_HUGEPAGE);  // only a wish
    }
    void* start = static_cast<char*>(stretch.get()) + used_;
    used_ += round_up(bytes, CACHE_LINE);
    return {stretch, start};
}

Engine::Engine(const std::string& instruction_set, int threads) {
    const auto sets = instruction_sets();
    require(std::count(sets.begin(), sets.end(), instruction_set), "this processor lacks that instruction set");
    set_threads(threads);
    routines_ = instruction_set == "avx512_vnni" ? &avx512_vnni_routines : &avx2_routines;
}

void Engine::set_threads(int threads) {
    require(threads >= 1, "threads must be at least 1");
    threads_ = threads;
}

std::unique_lock<std::recursive_mutex> Engine::turn() {
    static std::recursive_mutex mutex;
    return std::unique_lock(mutex);
}

float* Engine::workspace(Size count) { return static_cast<float*>(workspace_.reserve(count * sizeof(float))); }

Team Engine::team() {
    return {threads_, [](void* room, Size bytes) { return static_cast<Room*>(room)->reserve(bytes); }, &scratch_};
}

Rounded Engine::round(const float* row, Size count, Operand operand) const {
    const Size depth = round_up(count, BLOCK);
    Rounded result = {std::vector<float>(depth), std::vector<std::int8_t>(depth), 0};
    result.step = routines_->quantise(row, count, operand, result.rotated.data(), result.steps.data());
    return result;
}

Size Engine::packed_bytes(Size outputs, Size inputs, Size outliers) const {
    require(outputs >= 1 && inputs >= 1 && inputs <= MAX_INPUTS, "a linear layer takes 1 to 65536 inputs");
    const Size each = round_up(inputs, BLOCK) + 2 * sizeof(float) + sizeof(std::int32_t) + outliers * sizeof(Half);
    return round_up(outputs, routines_->panel) * each + round_up(outliers * sizeof(Size), CACHE_LINE);
}

Matrix Engine::laid_out(std::shared_ptr<void> memory, Size outputs, Size inputs, Size outliers) const {
    const Size padded = round_up(outputs, routines_->panel);
    auto* panels = static_cast<std::int8_t*>(memory.get());
    auto* scales = reinterpret_cast<float*>(panels + padded * round_up(inputs, BLOCK));
    auto* halves = reinterpret_cast<Half*>(scales + 3 * padded);
    return {routines_, std::move(memory), packed_bytes(outputs, inputs, outliers),
            {inputs, outputs, panels, scales, scales + padded, reinterpret_cast<std::int32_t*>(scales + 2 * padded),
             outliers, reinterpret_cast<std::int64_t*>(halves + padded * outliers), halves}};
}

Matrix Engine::pack(const void* weight, const float* bias, Size outputs, Size inputs, bool bfloat16,
                    const std::vector<Size>& outliers) {
    const Size count = outliers.size();
    require(all_within(outliers.data(), count, inputs), "an outlier is not among the inputs");
    const auto held = turn();
    const Matrix matrix = laid_out(arena_.take(packed_bytes(outputs, inputs, count)), outputs, inputs, count);
    std::memset(matrix.memory.get(), 0, matrix.bytes);
    std::copy_n(outliers.data(), count, matrix.weights.outlier_inputs);
    if (bias) std::copy_n(bias, outputs, matrix.weights.bias);
    routines_->pack(team(), weight, bfloat16, matrix.weights);
    return matrix;
}

Matrix Engine::adopt(void* memory, Size bytes, Size outputs, Size inputs) {
    Size count = 0;  // of outliers, which the size tells
    while (packed_bytes(outputs, inputs, count) < bytes) ++count;
    require(packed_bytes(outputs, inputs, count) == bytes, "no such matrix has that size");
    const Matrix matrix = laid_out({memory, [](void*) {}}, outputs, inputs, count);
    require(all_within(matrix.weights.outlier_inputs, count, inputs), "an outlier is not among the inputs");
    return matrix;
}

void Engine::linear(const Matrix& matrix, const LinearJob& job) {
    require(matrix.routines == routines_, "the matrix was packed for another instruction set");
    if (job.rows == 0) return;
    const auto held = turn();
    const Stopwatch watch = {profile.linear_seconds};
    profile.linear_operations += 2.0 * job.rows * matrix.weights.inputs * matrix.weights.outputs;
    routines_->linear(team(), matrix.weights, job);
}

void Engine::rescore(const Matrix& matrix, const RescoreJob& job) {
    require(job.count >= 1 && job.count <= matrix.weights.outputs, "count must be between 1 and the width");
    const auto held = turn();
    const Stopwatch watch = {profile.other_seconds};
    routines_->rescore(team(), matrix.weights, job);
}

void Engine::add_norm(const NormJob& job) {
    const auto held = turn();
    const Stopwatch watch = {profile.other_seconds};
    routines_->add_norm(team(), job);
}

void Engine::rotate_heads(const RotaryJob& job) {
    require(job.head_width >= 2 && job.head_width % 2 == 0, "rotary positions need an even head width");
    const auto held = turn();
    const Stopwatch watch = {profile.other_seconds};
    routines_->rotate_heads(team(), job);
}

void Engine::attend(const AttentionJob& job, const Sequences& sequences, const Slots* slots) {
    require(job.heads >= 1 && job.head_width >= 1, "attention needs heads");
    require(job.group >= 1 && job.heads % job.group == 0, "the heads do not divide into groups");
    require(job.window == 0 || (job.window > 0 && job.scale > 0), "a window and its scale must be positive");
    if (slots) {
        require(slots->fresh_count == sequences.key_rows, "the layout made room in the cache for another number of keys");
        require(all_within(slots->fresh, slots->fresh_count, slots->capacity), "a slot is outside the cache");
    }
    const auto tasks = plan(job, sequences, slots, threads_);
    for (const AttentionTask& task : tasks) {
        require(!slots || !slots->weights || (task.in_place && !job.window), "weights are kept only in a step with no window");
    }
    const auto held = turn();
    const Stopwatch watch = {profile.attention_seconds};
    routines_->attend(team(), job, slots, tasks.data(), tasks.size());
}

std::vector<float> Engine::log_sum_exp(const float* logits, Size rows, Size width) {
    std::vector<float> output(rows);
    const auto held = turn();
    const Stopwatch watch = {profile.other_seconds};
    routines_->log_sum_exp(team(), logits, rows, width, output.data());
    return output;
}

void Engine::best(const float* logits, Size rows, Size width, Size count, float* values, std::int64_t* ids) {
    require(count >= 1 && count <= width, "count must be between 1 and the width");
    const auto held = turn();
    const Stopwatch watch = {profile.other_seconds};
    routines_->best(team(), logits, rows, width, count, values, ids);
}

void Engine::product(const ProductJob& job) {
    require(job.rows >= 1 && job.columns >= 1 && job.depth >= 1, "a product needs numbers on both sides");
    for (const Grid& grid : {job.left, job.right}) require(grid.down == 1 || grid.across == 1, "one stride must be 1");
    const auto held = turn();
    routines_->product(team(), job);
}

void Engine::drop(const Dropout& dropout, const float* input, Size count, float* output) {
    require(dropout.rate >= 0 && dropout.rate < 1, "the rate of dropout must be from 0 to below 1");
    const auto held = turn();
    routines_->drop(team(), dropout, input, count, output);
}

void Engine::cross_entropy(const LossJob& job) {
    require(all_within(job.targets, job.rows, job.width), "a target is outside the vocabulary");
    const auto held = turn();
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
    const auto held = turn();
    routines_->learn_attention(team(), job, learning, tasks.data(), tasks.size());
}

}  // namespace crosshead
