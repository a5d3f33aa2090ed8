// The Python binding. Tensors arrive as addresses, which is cheaper than exchanging them through
// DLPack and needs no link to PyTorch; crosshead.runtime checks their types and shapes.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "program.h"

using namespace crosshead;

namespace {

using Address = std::uintptr_t;
using Strided = std::tuple<Address, Size>;
using GridArguments = std::tuple<Address, Size, Size>;
using Gradients = std::tuple<Address, Address, Address, Address>;
using NormArguments = std::tuple<Address, Address, float, Size, bool>;
using RotaryArguments = std::tuple<Size, Size, Address>;
using AttentionArguments = std::tuple<Size, Size, float, Address, Size, Size, Size, bool>;
using SlotArguments = std::tuple<Address, Size, Address, Size, Address>;
using CacheArguments = std::tuple<Address, Address, bool, Size, bool>;
using LayoutArguments = std::tuple<std::vector<Size>, std::vector<Size>, bool, std::optional<SlotArguments>>;

float* floats(Address address) { return reinterpret_cast<float*>(address); }
std::int64_t* integers(Address address) { return reinterpret_cast<std::int64_t*>(address); }
Rows rows_of(Strided rows) { return {floats(std::get<0>(rows)), std::get<1>(rows)}; }

Matrix pack(Engine& engine, Address weight, Address bias, Size outputs, Size inputs, bool bfloat16, Size bits,
            const std::vector<Size>& outliers) {
    return engine.pack({reinterpret_cast<const void*>(weight), bfloat16, floats(bias)}, {outputs, inputs}, bits, outliers);
}

Matrix adopt(Engine& engine, Address memory, Size bytes, Size outputs, Size inputs) {
    return engine.adopt(reinterpret_cast<void*>(memory), bytes, {outputs, inputs});
}

Strided memory_of(const Matrix& matrix) { return {reinterpret_cast<Address>(matrix.memory.get()), matrix.bytes}; }

void look_up_outputs(const Matrix& matrix, Address ids, Size count, Address output) {
    matrix.look_up(integers(ids), count, floats(output));
}

void linear(Engine& engine, const Matrix& matrix, Activation activation, Address input, Size rows,
            Address output) {
    engine.linear(matrix, {{floats(input), matrix.weights.inputs}, rows, activation, floats(output)});
}

void rescore(Engine& engine, const Matrix& matrix, Address table, Address steps, Address input,
             Size rows, Size count, Address output) {
    engine.rescore(matrix, {reinterpret_cast<const std::int16_t*>(table), floats(steps), floats(input),
                            rows, count, floats(output)});
}

void look_up(Address numbers, Address steps, Size rows, Size width, Address ids, Size count, Address output) {
    Table{reinterpret_cast<const std::int16_t*>(numbers), floats(steps), rows, width}.look_up(integers(ids), count, floats(output));
}

NormJob job_of(NormArguments given) {
    const auto [weight, bias, epsilon, width, centred] = given;
    return {nullptr, nullptr, floats(weight), floats(bias), epsilon, 0, width, nullptr, centred};
}

void add_norm(Engine& engine, NormArguments settings, Address input, Address update, Size rows, Address output) {
    NormJob job = job_of(settings);
    job.input = floats(input), job.update = floats(update), job.rows = rows, job.output = floats(output);
    engine.add_norm(job);
}

RotaryJob job_of(RotaryArguments given) {
    const auto [heads, head_width, speeds] = given;
    return {{}, 0, heads, head_width, floats(speeds), nullptr, nullptr};
}

void rotate_heads(Engine& engine, RotaryArguments settings, Strided input, Size rows, Address positions, Address output) {
    RotaryJob job = job_of(settings);
    job.input = rows_of(input), job.rows = rows, job.positions = integers(positions), job.output = floats(output);
    engine.rotate_heads(job);
}

Layout layout_of(LayoutArguments& given) {
    auto& [queries, keys, causal, cache] = given;
    Layout layout = {std::move(queries), std::move(keys), causal, {}};
    if (cache) {
        const auto [table, longest, fresh, fresh_count, weights] = *cache;
        layout.slots = {nullptr, nullptr, false, 0, integers(table), longest, integers(fresh), fresh_count, floats(weights)};
    }
    return layout;
}

Cached cache_of(CacheArguments given) {
    const auto [keys, values, halved, capacity, watched] = given;
    return {floats(keys), floats(values), halved, capacity, watched};
}

AttentionJob job_of(AttentionArguments given) {
    const auto [heads, head_width, scale, bias, reach, group, window, rounded] = given;
    return {{}, {}, {}, heads, head_width, scale, false, floats(bias), reach, nullptr, group, window, rounded};
}

void attend(Engine& engine, AttentionArguments settings, Strided query, Strided key, Strided value,
            Size query_rows, Size key_rows, LayoutArguments given, CacheArguments cache, Address output) {
    const Layout layout = layout_of(given);
    const auto slots = slots_in(layout, cache_of(cache));
    AttentionJob job = job_of(settings);
    job.query = rows_of(query), job.key = rows_of(key), job.value = rows_of(value);
    job.causal = layout.causal, job.output = floats(output);
    engine.attend(job, {layout.queries, layout.keys, query_rows, key_rows}, slots ? &*slots : nullptr);
}

void record_linear(Program& program, const Matrix& matrix, Activation activation, Place input, Place output,
                   Combine combine, std::optional<Place> other) {
    program.calls.push_back(LinearCall{&matrix, activation, input, output, combine, other});
}

void record_norm(Program& program, NormArguments settings, Size heads, Place input, Place output,
                 std::optional<Place> update, std::optional<Place> residual) {
    NormJob job = job_of(settings);
    job.heads = heads;
    program.calls.push_back(NormCall{job, input, output, update, residual});
}

void record_rotary(Program& program, RotaryArguments settings, Place input, Place output) {
    program.calls.push_back(RotaryCall{job_of(settings), input, output});
}

void record_attention(Program& program, AttentionArguments settings, Place query, Place key, Place value, Place output,
                      Size layout) {
    program.calls.push_back(AttentionCall{job_of(settings), query, key, value, output, layout});
}

void replay(const Program& program, Engine& engine, std::vector<Strided> tensors, Address output,
            std::vector<LayoutArguments> given, const std::vector<std::vector<CacheArguments>>& held, Address positions) {
    std::vector<Input> inputs;
    for (const auto& [address, rows] : tensors) inputs.push_back({floats(address), rows});
    std::vector<Layout> layouts;
    for (auto& layout : given) layouts.push_back(layout_of(layout));
    std::vector<std::vector<Cached>> caches(held.size());
    for (std::size_t layout = 0; layout < held.size(); ++layout) {
        for (const auto& cache : held[layout]) caches[layout].push_back(cache_of(cache));
    }
    program.run(engine, inputs, floats(output), layouts, caches, integers(positions));
}

std::vector<float> log_sum_exp(Engine& engine, Address logits, Size rows, Size width) {
    std::vector<float> output(rows);
    engine.log_sum_exp(floats(logits), rows, width, output.data());
    return output;
}

template <typename Item>
std::vector<std::vector<Item>> in_rows(const std::vector<Item>& items, Size count) {
    std::vector<std::vector<Item>> rows;
    for (auto row = items.begin(); row != items.end(); row += count) rows.emplace_back(row, row + count);
    return rows;
}

auto best(Engine& engine, Address logits, Size rows, Size width, Size count) {
    std::vector<float> values(rows * count);
    std::vector<std::int64_t> ids(rows * count);
    engine.best(floats(logits), rows, width, count, values.data(), ids.data());
    return std::tuple(in_rows(values, count), in_rows(ids, count));
}

// Tells whether some dicts still hold the very objects that they held. Comparing them in Python
// would visit every object, and between two steps the weights push those out of the cache.
// The caller keeps the dicts and their values alive, where the garbage collector can see them.
class Watch {
public:
    explicit Watch(const std::vector<nanobind::dict>& dicts) {
        for (const auto& dict : dicts) {
            dicts_.push_back(dict.ptr());
            sizes_.push_back(dict.size());
            for (const auto [key, value] : dict) held_.push_back(value.ptr());
        }
    }

    bool holds() const {
        auto held = held_.begin();
        for (std::size_t index = 0; index < dicts_.size(); ++index) {
            PyObject *dict = dicts_[index], *value;
            if (PyDict_Size(dict) != sizes_[index]) return false;
            for (Py_ssize_t place = 0; sizes_[index] && PyDict_Next(dict, &place, nullptr, &value); ++held) {
                if (value != *held) return false;
            }
        }
        return true;
    }

private:
    std::vector<PyObject*> dicts_, held_;
    std::vector<Py_ssize_t> sizes_;
};

void product(Engine& engine, GridArguments left, GridArguments right, Address bias, Size rows,
             Size columns, Size depth, Address output) {
    const auto grid = [](GridArguments given) {
        return Grid{floats(std::get<0>(given)), std::get<1>(given), std::get<2>(given)};
    };
    engine.product({grid(left), grid(right), floats(bias), rows, columns, depth, floats(output)});
}

void drop(Engine& engine, float rate, std::uint64_t seed, Address input, Size count, Address output) {
    engine.drop({rate, seed}, floats(input), count, floats(output));
}

void cross_entropy(Engine& engine, Address logits, Address targets, Size rows, Size width,
                   float smoothing, float scale, Address losses) {
    engine.cross_entropy({floats(logits), integers(targets), rows, width, smoothing, scale, floats(losses)});
}

void learn_attention(Engine& engine, Strided query, Strided key, Strided value, Size query_rows,
                     Size key_rows, std::vector<Size> queries, std::vector<Size> keys, Size heads,
                     Size head_width, float scale, bool causal, float rate, std::uint64_t seed,
                     Address output, Gradients gradients) {
    const auto [above, of_query, of_key, of_value] = gradients;
    engine.learn_attention(
        {rows_of(query), rows_of(key), rows_of(value), heads, head_width, scale, causal, nullptr, 0, floats(output)},
        {{rate, seed}, floats(above), floats(of_query), floats(of_key), floats(of_value), 0},
        {std::move(queries), std::move(keys), query_rows, key_rows});
}

}  // namespace

NB_MODULE(_kernels, module) {
    const auto unlocked = nanobind::call_guard<nanobind::gil_scoped_release>();
    // Models often live until the interpreter ends, which is no leak to warn users of.
    nanobind::set_leak_warnings(false);
    module.def("instruction_sets", instruction_sets);
    module.def("borrow_threads", [](Address parallel_for) { borrow_threads(reinterpret_cast<ParallelFor>(parallel_for)); });
    module.def("look_up", look_up);
    nanobind::enum_<Activation>(module, "Activation")
        .value("none", Activation::none)
        .value("relu", Activation::relu)
        .value("gelu", Activation::gelu)
        .value("gelu_tanh", Activation::gelu_tanh)
        .value("silu", Activation::silu)
        .value("tanh", Activation::tanh);
    nanobind::enum_<Combine>(module, "Combine")
        .value("none", Combine::none)
        .value("add", Combine::add)
        .value("multiply", Combine::multiply);
    nanobind::class_<Matrix>(module, "Matrix").def_prop_ro("memory", memory_of).def("look_up", look_up_outputs);
    nanobind::class_<Watch>(module, "Watch").def(nanobind::init<std::vector<nanobind::dict>>()).def("holds", &Watch::holds);
    nanobind::class_<Place>(module, "Place").def(nanobind::init<Size, Size, Size, Size>());
    nanobind::class_<Program>(module, "Program")
        .def(nanobind::init<>())
        .def_rw("widths", &Program::widths)
        .def("linear", record_linear)
        .def("add_norm", record_norm)
        .def("rotate_heads", record_rotary)
        .def("attend", record_attention)
        .def("pick", [](Program& program, Place input, Place output) { program.calls.push_back(PickCall{input, output}); })
        .def("run", replay, unlocked);
    nanobind::class_<Profile>(module, "Profile")
        .def_ro("linear_operations", &Profile::linear_operations)
        .def_ro("linear_seconds", &Profile::linear_seconds)
        .def_ro("attention_seconds", &Profile::attention_seconds)
        .def_ro("other_seconds", &Profile::other_seconds);
    nanobind::class_<Engine>(module, "Engine")
        .def(nanobind::init<const std::string&, int>())
        .def_prop_rw("threads", &Engine::threads, &Engine::set_threads)
        .def("profile", [](const Engine& engine) { return engine.profile; })
        .def("pack", pack, unlocked)
        .def("adopt", adopt)
        .def("linear", linear, unlocked)
        .def("rescore", rescore, unlocked)
        .def("add_norm", add_norm, unlocked)
        .def("rotate_heads", rotate_heads, unlocked)
        .def("attend", attend, unlocked)
        .def("log_sum_exp", log_sum_exp, unlocked)
        .def("best", best, unlocked)
        .def("product", product, unlocked)
        .def("drop", drop, unlocked)
        .def("cross_entropy", cross_entropy, unlocked)
        .def("learn_attention", learn_attention, unlocked);
}
