// The Python binding. Tensors arrive as addresses, which is cheaper than exchanging them through
// DLPack and needs no link to PyTorch; crosshead.runtime checks their types and shapes.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "engine.h"

using namespace crosshead;

namespace {

using Address = std::uintptr_t;
using Strided = std::tuple<Address, Size>;
using GridArguments = std::tuple<Address, Size, Size>;
using Gradients = std::tuple<Address, Address, Address, Address>;
using CellArguments = std::tuple<Address, Address, Size, Address, Size, Address>;

float* floats(Address address) { return reinterpret_cast<float*>(address); }
std::int64_t* integers(Address address) { return reinterpret_cast<std::int64_t*>(address); }
Rows rows_of(Strided rows) { return {floats(std::get<0>(rows)), std::get<1>(rows)}; }

Matrix pack(Engine& engine, Address weight, Address bias, Size outputs, Size inputs) {
    return engine.pack(floats(weight), floats(bias), outputs, inputs);
}

void linear(Engine& engine, const Matrix& matrix, Activation activation, Address input, Size rows,
            Address output) {
    engine.linear(matrix, activation, {floats(input), matrix.weights.inputs}, rows, floats(output));
}

void rescore(Engine& engine, const Matrix& matrix, Address table, Address steps, Address input,
             Size rows, Size count, Address output) {
    engine.rescore(matrix, {reinterpret_cast<const std::int16_t*>(table), floats(steps), floats(input),
                            rows, count, floats(output)});
}

void add_norm(Engine& engine, Address input, Address update, Address weight, Address bias,
              float epsilon, Size rows, Size width, Address output) {
    engine.add_norm({floats(input), floats(update), floats(weight), floats(bias), epsilon, rows,
                     width, floats(output)});
}

void attend(Engine& engine, Strided query, Strided key, Strided value, Size query_rows, Size key_rows,
            std::vector<Size> queries, std::vector<Size> keys, std::optional<CellArguments> cache,
            Size heads, Size head_width, float scale, bool causal, Address bias, Size reach,
            Address output) {
    const AttentionJob job = {rows_of(query), rows_of(key), rows_of(value), heads, head_width, scale,
                              causal, floats(bias), reach, floats(output)};
    const Sequences sequences = {std::move(queries), std::move(keys), query_rows, key_rows};
    if (!cache) return engine.attend(job, sequences, nullptr);
    const auto [cached_keys, cached_values, capacity, table, longest, fresh] = *cache;
    const Cells cells = {floats(cached_keys), floats(cached_values), capacity, integers(table),
                         longest, integers(fresh)};
    engine.attend(job, sequences, &cells);
}

std::vector<float> log_sum_exp(Engine& engine, Address logits, Size rows, Size width) {
    return engine.log_sum_exp(floats(logits), rows, width);
}

void best(Engine& engine, Address logits, Size rows, Size width, Size count, Address values, Address ids) {
    engine.best(floats(logits), rows, width, count, floats(values), integers(ids));
}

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
    nanobind::enum_<Activation>(module, "Activation")
        .value("none", Activation::none)
        .value("relu", Activation::relu)
        .value("gelu", Activation::gelu)
        .value("gelu_tanh", Activation::gelu_tanh)
        .value("silu", Activation::silu)
        .value("tanh", Activation::tanh);
    nanobind::class_<Matrix>(module, "Matrix");
    nanobind::class_<Engine>(module, "Engine")
        .def(nanobind::init<const std::string&, int>())
        .def("pack", pack, unlocked)
        .def("linear", linear, unlocked)
        .def("rescore", rescore, unlocked)
        .def("add_norm", add_norm, unlocked)
        .def("attend", attend, unlocked)
        .def("log_sum_exp", log_sum_exp, unlocked)
        .def("best", best, unlocked)
        .def("product", product, unlocked)
        .def("drop", drop, unlocked)
        .def("cross_entropy", cross_entropy, unlocked)
        .def("learn_attention", learn_attention, unlocked);
}
