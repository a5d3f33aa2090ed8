// Checks that work divides evenly among 32 threads, and that their number changes no result.
#include <cmath>
#include <numeric>
#include <thread>

#include "expect.h"

namespace {

constexpr Size THREADS = 32;

// The share of the time that threads would be busy, if each claimed items as soon as it was free.
double busy_share(const std::vector<double>& costs, Size most) {
    std::vector<double> ends(THREADS);
    for (auto next = costs.begin(); next != costs.end();) {
        const Size count = claim_size(costs.end() - next, most, THREADS);
        *std::min_element(ends.begin(), ends.end()) += std::accumulate(next, next + count, 0.0);
        next += count;
    }
    return std::accumulate(ends.begin(), ends.end(), 0.0) / THREADS / *std::max_element(ends.begin(), ends.end());
}

void check_linear_division(Size rows, Shape shape, Size widest) {
    Weights weights = {};
    weights.outputs = shape.outputs, weights.depth = depth_of(shape.inputs);
    const Cut cut = cut_linear(weights, rows, widest, THREADS);
    const Size strips = shape.outputs / STRIP;
    const std::string name = named("division of a linear layer", {rows, shape.outputs, shape.inputs, widest});
    if (cut.fixed) {
        std::vector<Size> counts;
        for (Size thread = 0; thread < THREADS; ++thread) {
            const Span own = even_share(strips, thread, THREADS);
            counts.push_back(own.end - own.first);
        }
        const auto [fewest, most] = std::minmax_element(counts.begin(), counts.end());
        return expect(*fewest >= 1 && *most - *fewest <= 1 && std::accumulate(counts.begin(), counts.end(), 0) == strips, name);
    }
    std::vector<double> costs;
    for (Size row = 0; row < rows; row += cut.rows) {
        for (Size strip = 0; strip < strips; strip += cut.strips) costs.push_back(std::min(cut.rows, rows - row) * std::min(cut.strips, strips - strip));
    }
    expect(busy_share(costs, costs.size()) > 0.85, name);
}

void check_attention_division(Size count, Size queries, Size keys, Size heads, Size group, bool causal) {
    AttentionJob job = {};
    job.heads = heads, job.head_width = 64, job.group = group, job.causal = causal;
    const Sequences sequences = {std::vector<Size>(count, queries), std::vector<Size>(count, keys), count * queries, count * keys};
    std::vector<double> costs;
    for (const AttentionTask& task : attention_tasks(job, sequences, nullptr, THREADS)) {
        const double seen = causal ? keys - queries + (task.part.first + task.part.end + 1) / 2.0 : keys;
        costs.push_back(task.heads * (task.part.end - task.part.first) * seen);
    }
    const double all = count * heads * queries * (causal ? keys - (queries - 1) / 2.0 : keys);
    expect(busy_share(costs, 1) > 0.85 && std::accumulate(costs.begin(), costs.end(), 0.0) == all,
           named("division of attention", {count, queries, keys, heads, group}));
}

// A linear layer, a norm and an attention, on one team.
Numbers run_layer(const std::string& instruction_set, int threads, Size bits, const Numbers& input, const Numbers& weight) {
    const Size inputs = 8, width = weight.size() / inputs, rows = input.size() / inputs;
    Engine engine(instruction_set, threads);
    const Matrix matrix = engine.pack({weight.data(), false, nullptr}, {width, inputs}, bits, {3});
    Numbers output(rows * width);
    engine.together(2 * rows * width, [&](float* projected) {
        float* normed = projected + rows * width;
        engine.linear(matrix, {{input.data(), inputs}, rows, Activation::gelu, projected});
        engine.add_norm({projected, nullptr, weight.data(), nullptr, 1e-5f, rows, width, normed});
        const Rows all = {normed, width};
        engine.attend({all, all, all, 6, width / 6, 0.5f, true, nullptr, 0, output.data(), 3, 0, bits == 4}, {{rows}, {rows}, rows, rows}, nullptr);
    });
    return output;
}

// A linear layer and a product of floats, by threads of which the last is known to be a quarter as fast.
Numbers run_unevenly(const std::string& instruction_set, int threads, const Numbers& input, const Numbers& weight) {
    const Size inputs = 8, width = weight.size() / inputs, rows = input.size() / inputs;
    Engine engine(instruction_set, 1);
    const Matrix matrix = engine.pack({weight.data(), false, nullptr}, {width, inputs});
    Speeds speeds;
    std::vector<Effort> efforts(threads, {4, 1});
    efforts.back().work = 1;
    for (int step = 0; step < 100; ++step) speeds.learn(efforts);
    Numbers output(2 * rows * width, NAN);
    const LinearJob linear = {{input.data(), inputs}, rows, Activation::none, output.data()};
    const ProductJob product = {{input.data(), inputs, 1}, {weight.data(), 1, inputs}, nullptr, rows, width, inputs, &output[rows * width]};
    const Cut cut = cut_linear(matrix.weights, rows, matrix.routines->widest, threads);
    Room scratch;
    for (const Call& call : {Call{[&](const Worker& worker) { matrix.routines->linear(worker, matrix.weights, linear, cut); }, nullptr},
                             Call{[&](const Worker& worker) { matrix.routines->product(worker, product); }, nullptr}}) {
        const std::vector<double> parts = speeds.parts(threads);
        run_together({call}, threads, scratch, speeds);
        // With 55 rows, it depends on the system whether a second thread comes in time for a piece.
        if (threads > 1 && rows < 55) expect(!parts.empty() && speeds.parts(threads) != parts, named("a product times its threads", {rows}));
    }
    return output;
}

// Stands for a PyTorch that has two threads.
std::int32_t on_two_threads(Size first, Size end, Size, void (*run)(Size, Size, void*), void* given) {
    std::thread other(run, (first + end + 1) / 2, end, given);
    run(first, (first + end + 1) / 2, given);
    other.join();
    return 0;
}

}  // namespace

void check_division() {
    // The narrowest and widest of t5-small, DistilBERT and SmolLM2-360M.
    for (const Shape shape : {Shape{512, 512}, {512, 2048}, {32128, 512}, {768, 3072}, {3072, 768}, {960, 960}, {960, 2560}}) {
        for (const Size rows : {1, 16, 49, 96, 200, 512, 768}) {
            for (const Size widest : {1, 4}) check_linear_division(rows, shape, widest);
        }
    }
    check_attention_division(1, 512, 512, 15, 3, true);
    check_attention_division(1, 2048, 2048, 12, 1, false);
    check_attention_division(30, 25, 25, 12, 1, false);
    check_attention_division(16, 1, 300, 15, 3, true);
    check_attention_division(96, 1, 20, 8, 1, true);
}

void check_threads(const std::string& instruction_set) {
    const Numbers weight = random_numbers(8 * 96), wide = random_numbers(8 * 1100);
    for (const auto& [rows, bits] : {std::pair<Size, Size>{1, 4}, {4, 8}, {55, 4}, {55, 8}}) {
        const Numbers input = random_numbers(rows * 8);
        expect(run_layer(instruction_set, THREADS, bits, input, weight) == run_layer(instruction_set, 1, bits, input, weight),
               named("the same bits on 32 threads", {rows, bits}));
        expect(run_unevenly(instruction_set, 3, input, wide) == run_unevenly(instruction_set, 1, input, wide),
               named("the same bits in uneven shares", {rows}));
        borrow_threads(on_two_threads);
        expect(run_layer(instruction_set, 5, bits, input, weight) == run_layer(instruction_set, 1, bits, input, weight),
               named("the same bits on more threads than can be borrowed", {rows, bits}));
        borrow_threads(nullptr);
    }

    // With every core taken, a call waits for its turn, and loading does not.
    Engine engine(instruction_set, 2);
    float sum = 0;
    std::thread caller;
    {
        const Cores all(count_cores());
        caller = std::thread([&] { engine.log_sum_exp(weight.data(), 1, 8, &sum); });
        engine.pack({weight.data(), false, nullptr}, {96, 8});
        std::this_thread::sleep_for(std::chrono::milliseconds(50));  // in which one that did not wait would end
        expect(sum == 0 && Cores::spare(8) == 1, "a call waits for cores");
    }
    caller.join();
    expect(sum != 0, "a call runs once there are cores");
}
