#include "engine.h"

#include "portable.h"

namespace crosshead {

// CMakeLists.txt writes the list, best first.
#define SET(name) extern const Routines name;
#include "instruction_sets.inc"
#undef SET

namespace {

constexpr Size LONE_ROWS = 8;  // that one thread norms or turns before others could have started

constexpr std::pair<const char*, const Routines*> SETS[] = {
#define SET(name) {#name, &name},
#include "instruction_sets.inc"
#undef SET
};

bool runs_here(const Routines* set) { return std::all_of(set->needs, set->needs + set->need_count, has); }

const Routines* routines_of(const std::string& instruction_set) {
    for (const auto& [name, set] : SETS) {
        if (name == instruction_set && runs_here(set)) return set;
    }
    throw std::invalid_argument("this processor lacks that instruction set");
}

}  // namespace

std::vector<std::string> instruction_sets() {
    std::vector<std::string> names;
    for (const auto& [name, set] : SETS) {
        if (runs_here(set)) names.push_back(name);
    }
    return names;
}

Engine::Engine(const std::string& instruction_set, int threads) : routines_(routines_of(instruction_set)) {
    set_threads(threads);
}

void Engine::set_threads(int threads) {
    require(threads >= 1, "threads must be at least 1");
    threads_ = threads;
}

void Engine::together(Size floats, const std::function<void(float* workspace)>& make_calls) {
    const std::lock_guard held(mutex_);
    std::vector<Call> calls;
    {
        const auto stop = [](Engine* engine) { engine->queue_ = nullptr; };
        const std::unique_ptr<Engine, decltype(stop)> queuing(this, stop);
        queue_ = &calls;
        make_calls(static_cast<float*>(workspace_.reserve(floats * sizeof(float))));
    }
    run(calls, threads_);
}

void Engine::submit(double* seconds, bool divisible, std::function<void(const Worker&)> routine) {
    const std::lock_guard held(mutex_);
    Call call = {std::move(routine), seconds};
    queue_ ? queue_->push_back(std::move(call)) : run({std::move(call)}, divisible ? threads() : 1);
}

void Engine::run(const std::vector<Call>& calls, int threads) {
    const Cores cores(threads);
    run_together(calls, threads, scratch_, speeds_);
}

Rounded Engine::round(const float* row, Size count, Operand operand) const {
    const Size depth = depth_of(count);
    Rounded result = {std::vector<float>(depth), std::vector<std::int8_t>(depth), 0};
    result.step = routines_->quantise(row, count, depth, operand, result.rotated.data(), result.steps.data());
    return result;
}

Matrix Engine::pack(const PackJob& job, Shape shape, Size bits, const std::vector<Size>& outliers) {
    const Matrix matrix = Matrix::blank(routines_, arena_, shape, bits, outliers);
    // Loading waits for nobody and holds nobody up: it takes no turn, and only the cores that are spare.
    Room scratch;
    Speeds speeds;
    run_together({{[&](const Worker& worker) { routines_->pack(worker, job, matrix.weights); }, nullptr}},
                 Cores::spare(threads_), scratch, speeds);
    return matrix;
}

Matrix Engine::adopt(void* memory, Size bytes, Shape shape) const {
    return Matrix::within(routines_, {memory, [](void*) {}}, bytes, shape);
}

void Engine::linear(const Matrix& matrix, const LinearJob& job) {
    require(matrix.routines == routines_, "the matrix was packed for another instruction set");
    if (job.rows == 0) return;
    const Weights& weights = matrix.weights;
    const Cut cut = cut_linear(weights, job.rows, routines_->widest, threads_);
    const std::lock_guard held(mutex_);
    profile.linear_operations += 2.0 * job.rows * weights.inputs * weights.outputs;
    submit(&profile.linear_seconds, true, [=, &weights](const Worker& worker) { routines_->linear(worker, weights, job, cut); });
}

void Engine::rescore(const Matrix& matrix, const RescoreJob& job) {
    require(job.count >= 1 && job.count <= matrix.weights.outputs, "count must be between 1 and the width");
    require(job.table || !(matrix.weights.nibbles || matrix.weights.outliers), "this matrix cannot rescore without a table");
    submit(&profile.other_seconds, job.rows > 1, [=, &matrix](const Worker& worker) { routines_->rescore(worker, matrix.weights, job); });
}

void Engine::add_norm(const NormJob& job) {
    submit(&profile.other_seconds, job.rows > LONE_ROWS, [=](const Worker& worker) { routines_->add_norm(worker, job); });
}

void Engine::rotate_heads(const RotaryJob& job) {
    require(job.head_width >= 2 && job.head_width % 2 == 0, "rotary positions need an even head width");
    submit(&profile.other_seconds, job.rows > LONE_ROWS, [=](const Worker& worker) { routines_->rotate_heads(worker, job); });
}

void Engine::pick(Rows input, Size rows, const std::int64_t* chosen, Size count, Size width, float* output) {
    const auto is_outside = [rows](Size row) { return row < -rows || row >= rows; };  // as in Python, -1 is the last
    if (std::any_of(chosen, chosen + count, is_outside)) throw std::out_of_range("a chosen row is outside the tokens");
    submit(&profile.other_seconds, count > LONE_ROWS, [=](const Worker& worker) {
        for (auto [at, end] = worker.share(count); at < end; ++at) {
            std::copy_n(input.data + (chosen[at] + rows) % rows * input.stride, width, output + at * width);
        }
    });
}

void Engine::attend(const AttentionJob& job, const Sequences& sequences, const Slots* slots) {
    require(job.heads >= 1 && job.head_width >= 1, "attention needs heads");
    require(job.group >= 1 && job.heads % job.group == 0, "the heads do not divide into groups");
    require(job.window == 0 || (job.window > 0 && job.scale > 0), "a window and its scale must be positive");
    if (slots) {
        require(slots->fresh_count == sequences.key_rows, "the layout made room in the cache for another number of keys");
        require(all_within(slots->fresh, slots->fresh_count, slots->capacity), "a slot is outside the cache");
    }
    auto tasks = attention_tasks(job, sequences, slots, threads_);
    for (const AttentionTask& task : tasks) {
        require(!slots || !slots->weights || (task.in_place && !job.window), "weights are kept only in a step with no window");
    }
    submit(&profile.attention_seconds, true, [=, tasks = std::move(tasks), own = slots ? *slots : Slots{}](const Worker& worker) {
        routines_->attend(worker, job, slots ? &own : nullptr, tasks.data(), tasks.size());
    });
}

void Engine::log_sum_exp(const float* logits, Size rows, Size width, float* output) {
    submit(&profile.other_seconds, rows > 1, [=](const Worker& worker) { routines_->log_sum_exp(worker, logits, rows, width, output); });
}

void Engine::best(const float* logits, Size rows, Size width, Size count, float* values, std::int64_t* ids) {
    require(count >= 1 && count <= width, "count must be between 1 and the width");
    submit(&profile.other_seconds, rows > 1, [=](const Worker& worker) { routines_->best(worker, logits, rows, width, count, values, ids); });
}

void Engine::product(const ProductJob& job) {
    require(job.rows >= 1 && job.columns >= 1 && job.depth >= 1, "a product needs numbers on both sides");
    for (const Grid& grid : {job.left, job.right}) require(grid.down == 1 || grid.across == 1, "one stride must be 1");
    submit(nullptr, true, [=](const Worker& worker) { routines_->product(worker, job); });
}

void Engine::drop(const Dropout& dropout, const float* input, Size count, float* output) {
    require(dropout.rate >= 0 && dropout.rate < 1, "the rate of dropout must be from 0 to below 1");
    submit(nullptr, true, [=](const Worker& worker) { routines_->drop(worker, dropout, input, count, output); });
}

void Engine::cross_entropy(const LossJob& job) {
    require(all_within(job.targets, job.rows, job.width), "a target is outside the vocabulary");
    submit(nullptr, true, [=](const Worker& worker) { routines_->cross_entropy(worker, job); });
}

void Engine::learn_attention(const AttentionJob& job, Learning learning, const Sequences& sequences) {
    require(job.heads >= 1 && job.head_width >= 1 && !job.bias, "attention needs heads, and no bias");
    require(learning.dropout.rate >= 0 && learning.dropout.rate < 1, "the rate of dropout must be from 0 to below 1");
    const auto tasks = attention_tasks(job, sequences, nullptr, threads_, false);
    Size key_rows = learning.longest = 0;
    for (std::size_t index = 0; index < sequences.keys.size(); ++index) {
        require(sequences.queries[index] > 0 && sequences.keys[index] > 0, "a sequence is empty");
        learning.longest = std::max(learning.longest, sequences.keys[index]);
        key_rows += sequences.keys[index];
    }
    require(key_rows == sequences.key_rows, "the layout leaves keys over");
    submit(nullptr, true, [=](const Worker& worker) { routines_->learn_attention(worker, job, learning, tasks.data(), tasks.size()); });
}

}  // namespace crosshead
