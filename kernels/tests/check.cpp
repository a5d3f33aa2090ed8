// Checks the kernels against slow, plain arithmetic on ragged shapes and extreme values.
//
//     check [INSTRUCTION_SET...]     with no argument, every set that the processor has
//     check --list                   names those
//
// Buffers have exactly the size needed, so that AddressSanitizer sees any step outside them.
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "expect.h"

namespace {

bool close(const Numbers& actual, const std::vector<double>& expected, double tolerance) {
    return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(),
                      [&](double a, double e) { return std::abs(a - e) <= tolerance * (1 + std::abs(e)); });
}

Numbers run_linear(Engine& engine, const Matrix& matrix, const float* input, Size rows,
                   Activation activation = Activation::none) {
    Numbers output(rows * matrix.weights.outputs);
    engine.linear(matrix, {{input, matrix.weights.inputs}, rows, activation, output.data()});
    return output;
}

template <typename Sum, typename Numbers>
Sum dot(const Numbers& left, const Numbers& right) {
    return std::inner_product(left.begin(), left.end(), right.begin(), Sum(0), std::plus<Sum>(), std::multiplies<Sum>());
}

// What the rotation multiplies a product by.
Size growth(const Rounded& row) { return row.steps.size() & -row.steps.size(); }

// The rotation keeps products, spreads a single channel, and is followed by rounding to the nearest step.
void check_rounding(Engine& engine, Size count) {
    const Numbers x = random_numbers(count), w = random_numbers(count);
    const Rounded rows[] = {engine.round(x.data(), count, Operand::activations), engine.round(w.data(), count, Operand::weights)};
    expect(std::abs(dot<double>(rows[0].rotated, rows[1].rotated) / growth(rows[0]) - dot<double>(x, w)) < 1e-4,
           named("rotation", {count}));
    for (const Rounded& row : rows) {
        const auto nearest = [&](float number, int steps) { return std::abs(number / row.step - steps) < 0.5001; };
        const double spread = std::sqrt(dot<double>(row.steps, row.steps) / row.steps.size());
        expect(std::equal(row.rotated.begin(), row.rotated.end(), row.steps.begin(), nearest) && spread > 18,
               named("rounding", {count}));
    }
    Numbers single(count);
    single.back() = 1;
    const Numbers spread = engine.round(single.data(), count, Operand::activations).rotated;
    expect(!std::count(spread.begin(), spread.end(), 0.0f), named("spreading", {count}));
}

// The product in 64-bit integers, which cannot overflow, must give the very same floats.
void check_product(Engine& engine, const Numbers& input, const Numbers& weight, Size inputs, Size bits) {
    const Size rows = input.size() / inputs, outputs = weight.size() / inputs;
    const Numbers bias = random_numbers(outputs), other = random_numbers(rows * outputs);
    const Matrix matrix = engine.pack({weight.data(), false, bias.data()}, {outputs, inputs}, bits);
    std::vector<Rounded> columns;
    for (Size at = 0; at < outputs; ++at) {
        Rounded column = engine.round(&weight[at * inputs], inputs, Operand::weights);
        if (bits == 4) {  // `check_nibbles` sees to it that these are the right levels
            column.step = matrix.read(at, column.rotated.data()) * growth(column);
            column.steps.assign(column.rotated.begin(), column.rotated.end());
        }
        columns.push_back(column);
    }
    Numbers expected;
    for (Size row = 0; row < rows; ++row) {
        const Rounded x = engine.round(&input[row * inputs], inputs, Operand::activations);
        for (Size at = 0; at < outputs; ++at) {
            const Size sum = dot<Size>(x.steps, columns[at].steps);
            // A fused multiply and add, since a double holds the product whole. MinGW's own rounds wrongly.
            expected.push_back(float(double(float(sum)) * (columns[at].step / growth(x) * x.step) + bias[at]));
        }
    }
    expect(run_linear(engine, matrix, input.data(), rows) == expected, named("product", {rows, inputs, outputs, bits}));
    if (inputs > 300) return;
    for (const Combine combine : {Combine::add, Combine::multiply}) {
        Numbers output(expected.size()), combined = expected;
        for (Size at = 0; at < rows * outputs; ++at) combine == Combine::add ? combined[at] += other[at] : combined[at] *= other[at];
        engine.linear(matrix, {{input.data(), inputs}, rows, Activation::none, output.data(), combine, other.data()});
        expect(output == combined, named("combined product", {rows, inputs, outputs}));
    }
}

// Rows that the rotation turns into the worst for a narrow sum: so many equal numbers, and then zeros.
Numbers worst_rows(Engine& engine) {
    std::vector<Numbers> rotation;
    for (Size channel = 0; channel < BLOCK; ++channel) {
        Numbers single(BLOCK);
        single[channel] = 1;
        rotation.push_back(engine.round(single.data(), BLOCK, Operand::weights).rotated);
    }
    Numbers rows;
    for (const Size equal : {1, 2, 4, 6, 32, 128}) {
        for (const float sign : {1, -1}) {
            for (const Numbers& line : rotation) rows.push_back(sign * std::accumulate(line.begin(), line.begin() + equal, 0.0f));
        }
    }
    return rows;
}

void check_linear(Engine& engine) {
    for (const Size count : {1, 128, 130, 384, 512, 576, 700, 960, 1152, 1280}) check_rounding(engine, count);
    const Size shapes[][3] = {{1, 1, 1},    {2, 7, 3},     {3, 127, 15}, {4, 128, 16},  {5, 129, 17},
                              {6, 300, 63}, {7, 256, 64},  {13, 40, 65}, {25, 130, 150}, {70, 3000, 5},
                              {2, 20, 300}, {61, 20, 100}, {1, 130, 210}, {3, 40, 110}, {4, 40, 270}};
    for (const auto& [rows, inputs, outputs] : shapes) {
        Numbers input = random_numbers(rows * inputs), weight = random_numbers(outputs * inputs);
        if (rows > 2) std::fill_n(input.begin(), inputs, 0.0f), input.back() = 1e5f;
        for (const Size bits : {4, 8}) check_product(engine, input, weight, inputs, bits);
    }
    const Numbers worst = worst_rows(engine);
    for (const Size bits : {4, 8}) check_product(engine, worst, worst, BLOCK, bits);
    // A single channel rotates into a row in which every number is at the limit.
    for (const Size inputs : {Size(512), Size(4096), Size(4224), MAX_INPUTS}) {
        Numbers extreme(2 * inputs);
        extreme[0] = 1, extreme[inputs] = -1;
        check_product(engine, extreme, extreme, inputs, 8);
        const Matrix matrix = engine.pack({extreme.data(), false, nullptr}, {2, inputs});
        expect(close(run_linear(engine, matrix, extreme.data(), 2), {1, -1, -1, 1}, 0.05), named("extreme product", {inputs}));
    }
    const Numbers weight = random_numbers(3 * 5);
    const Matrix matrix = engine.pack({weight.data(), false, nullptr}, {3, 5});
    for (const float broken : {NAN, INFINITY}) {
        Numbers input = random_numbers(2 * 5);
        input[2] = broken;
        const Numbers output = run_linear(engine, matrix, input.data(), 2);
        expect(!std::isfinite(output[0]) && std::isfinite(output[3]), "a broken row shows, and stays in its row");
    }
}

// Weights come back from their matrix with the error that their bits allow, and a row of zeros as zeros.
void check_nibbles(Engine& engine, Size inputs) {
    const Size outputs = 9;
    Numbers weight = random_numbers(outputs * inputs), found(weight.size(), NAN);
    std::fill_n(weight.begin(), inputs, 0.0f);
    std::vector<std::int64_t> ids(outputs);
    std::iota(ids.begin(), ids.end(), 0);
    for (const auto& [bits, allowed] : {std::pair(4, 0.0053), {8, 0.00015}}) {  // even steps in 4 bits leave 0.0074
        engine.pack({weight.data(), false, nullptr}, {outputs, inputs}, bits).look_up(ids.data(), outputs, found.data());
        const double whole = dot<double>(weight, weight), error = whole + dot<double>(found, found) - 2 * dot<double>(weight, found);
        expect(error < allowed * whole && std::count(found.begin(), found.end(), 0.0f) >= inputs, named("weights read back", {inputs, bits}));
    }
}

void check_activations(Engine& engine) {
    Numbers bias = random_numbers(300, 8);
    bias.insert(bias.end(), {0, 1e-20f, 30, -30, 100, -100, 1e5f, -1e5f});
    const Numbers zeros(bias.size());
    const Matrix matrix = engine.pack({zeros.data(), false, bias.data()}, {Size(bias.size()), 1});
    const std::pair<Activation, double (*)(double)> cases[] = {
        {Activation::relu, [](double x) { return std::max(x, 0.0); }},
        {Activation::gelu, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }},
        {Activation::gelu_tanh,
         [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / std::acos(-1.0)) * (x + 0.044715 * x * x * x))); }},
        {Activation::silu, [](double x) { return x / (1 + std::exp(-x)); }},
        {Activation::tanh, [](double x) { return std::tanh(x); }},
    };
    for (const auto& [activation, exact] : cases) {
        std::vector<double> expected;
        for (const float x : bias) expected.push_back(exact(x));
        expect(close(run_linear(engine, matrix, zeros.data(), 1, activation), expected, 1e-6),
               named("activation", {Size(activation)}));
    }
}

// Inputs that are named as outliers may be huge, and cost the others no precision.
void check_outliers(Engine& engine, Size rows, Size inputs, Size outputs) {
    Numbers input = random_numbers(rows * inputs), weight = random_numbers(outputs * inputs);
    const std::vector<Size> outliers = {inputs - 1, 2, 5};
    for (const Size column : outliers) {
        for (Size row = 0; row < rows; ++row) input[row * inputs + column] *= 1000;
        for (Size output = 0; output < outputs; ++output) weight[output * inputs + column] = (output + column) % 7 / 4.0f;
    }
    const Matrix matrix = engine.pack({weight.data(), false, nullptr}, {outputs, inputs}, 8, outliers);
    const Numbers output = run_linear(engine, matrix, input.data(), rows, Activation::none);
    double worst = 0;
    for (Size at = 0; at < rows * outputs; ++at) {
        const float* x = &input[at / outputs * inputs];
        const double error = std::abs(output[at] - std::inner_product(x, x + inputs, &weight[at % outputs * inputs], 0.0));
        if (!(error <= worst)) worst = error;
    }
    expect(worst < 0.15 * std::sqrt(inputs), named("outliers", {rows, inputs, outputs}));
}

void check_norm(Engine& engine, Size rows, Size width, bool centred, float spread) {
    const Numbers input = random_numbers(rows * width, spread), update = random_numbers(rows * width);
    const Numbers weight = random_numbers(width), bias = random_numbers(width);
    Numbers output(rows * width);
    engine.add_norm({input.data(), centred ? update.data() : nullptr, weight.data(),
                     centred ? bias.data() : nullptr, 1e-5f, rows, width, output.data(), centred});
    std::vector<double> expected;
    for (Size row = 0; row < rows; ++row) {
        const auto x = [&](Size at) { return double(input[row * width + at]) + centred * update[row * width + at]; };
        double mean = 0, variance = 0;
        for (Size at = 0; at < width; ++at) mean += centred * x(at) / width;
        for (Size at = 0; at < width; ++at) variance += (x(at) - mean) * (x(at) - mean) / width;
        for (Size at = 0; at < width; ++at) {
            expected.push_back((x(at) - mean) / std::sqrt(variance + 1e-5) * weight[at] + centred * bias[at]);
        }
    }
    expect(close(output, expected, 1e-5), named("norm", {rows, width, centred}));
}

// Heads that lie in wider rows, as queries do beside keys and values.
void check_heads(Engine& engine, Size rows, Size heads, Size width) {
    const Size stride = heads * width + 5, half = width / 2, count = rows * heads * width;
    const Numbers input = random_numbers(rows * stride), weight = random_numbers(width);
    const Numbers residual = random_numbers(count), speeds = random_numbers(half);
    std::vector<std::int64_t> positions(rows);
    std::iota(positions.begin(), positions.end(), 1000);
    Numbers normed(count, NAN), turned = normed;
    engine.add_norm({input.data(), nullptr, weight.data(), nullptr, 1e-5f, rows, width, normed.data(), false, heads, stride, residual.data()});
    engine.rotate_heads({{input.data(), stride}, rows, heads, width, speeds.data(), positions.data(), turned.data()});
    std::vector<double> expected_norm, expected_turn;
    for (Size index = 0; index < rows * heads; ++index) {
        const float* x = &input[index / heads * stride + index % heads * width];
        const double size = std::sqrt(std::inner_product(x, x + width, x, 0.0) / width + 1e-5);
        for (Size at = 0; at < width; ++at) {
            const double angle = float(positions[index / heads]) * speeds[at % half];
            expected_norm.push_back(x[at] / size * weight[at] + residual[index * width + at]);
            expected_turn.push_back(x[at] * std::cos(angle) + (at < half ? -x[at + half] : x[at - half]) * std::sin(angle));
        }
    }
    expect(close(normed, expected_norm, 1e-5), named("norm of heads", {rows, heads, width}));
    expect(close(turned, expected_turn, 1e-5), named("rotary positions", {rows, heads, width}));
}

std::vector<double> plain_attention(const AttentionJob& job, const Sequences& sequences) {
    const Size width = job.heads * job.head_width;
    std::vector<double> output(sequences.query_rows * width);
    Size row = 0, first_key = 0;
    for (std::size_t index = 0; index < sequences.keys.size(); first_key += sequences.keys[index++]) {
        for (Size left = sequences.queries[index]; left > 0; --left, ++row) {
            const Size position = sequences.keys[index] - left;
            for (Size head = 0; head < job.heads; ++head) {
                const Size offset = head * job.head_width, shared = head / job.group * job.head_width;
                const float* query = job.query.data + row * width + offset;
                std::vector<double> scores(job.causal ? position + 1 : sequences.keys[index]);
                for (Size key = 0; key < Size(scores.size()); ++key) {
                    const float* own = job.key.data + (first_key + key) * width + shared;
                    scores[key] = job.scale * std::inner_product(query, query + job.head_width, own, 0.0);
                    const Size distance = std::clamp(key - position, -job.reach, job.reach);
                    if (job.bias) scores[key] += job.bias[head * (2 * job.reach + 1) + job.reach + distance];
                    if (job.window && std::abs(key - position) >= job.window) scores[key] = -INFINITY;
                }
                const double top = scores.empty() ? 0 : *std::max_element(scores.begin(), scores.end());
                double total = 0;
                for (double& score : scores) total += score = std::exp(score - top);
                for (Size key = 0; key < Size(scores.size()); ++key) {
                    const float* value = job.value.data + (first_key + key) * width + shared;
                    for (Size at = 0; at < job.head_width; ++at) {
                        output[row * width + offset + at] += scores[key] / total * value[at];
                    }
                }
            }
        }
    }
    return output;
}

void check_attention(Engine& engine, Size heads, Size head_width, bool causal, float scale, Size group = 1, Size window = 0) {
    Sequences sequences = {{1, 0, 3, 1, 17, 2, 5, 34}, {1, 2, 3, 37, 17, 9, 33, 34}, 0, 0};
    if (!causal && !window) sequences.keys = {0, 2, 0, 37, 3, 9, 33, 34};
    sequences.query_rows = std::accumulate(sequences.queries.begin(), sequences.queries.end(), 0);
    sequences.key_rows = std::accumulate(sequences.keys.begin(), sequences.keys.end(), 0);
    const Size width = heads * head_width, reach = 6, longest = 37, count = sequences.key_rows;
    const Numbers query = random_numbers(sequences.query_rows * width), key = random_numbers(count * width);
    const Numbers value = random_numbers(count * width), bias = random_numbers(heads * (2 * reach + 1));
    Numbers output(query.size(), NAN), cached_output = output;
    AttentionJob job = {{query.data(), width}, {key.data(), width}, {value.data(), width}, heads, head_width,
                        scale, causal, heads > 1 ? bias.data() : nullptr, reach, output.data(), group, window};
    engine.attend(job, sequences, nullptr);
    const std::string name = named("attention", {heads, head_width, causal, group, window});
    expect(close(output, plain_attention(job, sequences), 1e-5 * std::max(scale, 1.0f)), name);

    std::vector<std::int64_t> fresh(count), table(sequences.keys.size() * longest, -1);
    std::iota(fresh.begin(), fresh.end(), 0);
    std::shuffle(fresh.begin(), fresh.end(), generator);
    for (std::size_t index = 0, at = 0; index < sequences.keys.size(); at += sequences.keys[index++]) {
        std::copy_n(&fresh[at], sequences.keys[index], &table[index * longest]);
    }
    Numbers keys(key.size(), NAN), values = keys;
    const Slots slots = {keys.data(), values.data(), false, count, table.data(), longest, fresh.data(), count};
    job.output = cached_output.data();
    engine.attend(job, sequences, &slots);
    expect(cached_output == output, name + " through scattered slots");

    std::vector<Half> half_keys(key.size()), half_values(key.size());
    Slots halved = {half_keys.data(), half_values.data(), true, count, table.data(), longest, fresh.data(), count};
    std::fill(cached_output.begin(), cached_output.end(), NAN);  // it holds the right answer already
    engine.attend(job, sequences, &halved);
    expect(close(cached_output, plain_attention(job, sequences), 1e-3 * std::max(scale, 1.0f)), name + " in float16");

    job.rounded = true;
    std::fill(cached_output.begin(), cached_output.end(), NAN);
    engine.attend(job, sequences, &halved);
    expect(close(cached_output, plain_attention(job, sequences), 2e-3 * std::max(scale, 1.0f)), name + " in integers");

    // Beams that see one source's slots are read together, and get what each would alone.
    const Size beams = MOST_BEAMS + 3;
    std::vector<std::int64_t> shared;
    for (Size beam = 0; beam < beams; ++beam) shared.insert(shared.end(), &table[3 * longest], &table[4 * longest]);
    Numbers together(beams * width, NAN), alone = together;
    AttentionJob step = job;
    step.causal = false, step.bias = nullptr, step.output = together.data();
    halved.table = shared.data(), halved.fresh_count = 0;
    engine.attend(step, {std::vector<Size>(beams, 1), std::vector<Size>(beams, longest), beams, 0}, &halved);
    for (Size beam = 0; beam < beams; ++beam) {
        step.query.data = &query[beam * width], step.output = &alone[beam * width];
        engine.attend(step, {{1}, {longest}, 1, 0}, &halved);
    }
    expect(together == alone, name + " for beams");

    // The weights that a step keeps are those that gave its output.
    if (!window) {
        Numbers weights(beams * heads * longest, NAN), weighted(together.size());
        Slots watched = slots;
        watched.table = shared.data(), watched.fresh_count = 0, watched.weights = weights.data();
        step.query.data = query.data(), step.output = together.data();
        engine.attend(step, {std::vector<Size>(beams, 1), std::vector<Size>(beams, longest), beams, 0}, &watched);
        for (Size at = 0; at < beams * width; ++at) {
            const Size column = at % width / head_width / group * head_width + at % head_width;
            for (Size place = 0; place < longest; ++place) {
                weighted[at] += weights[at / head_width * longest + place] * values[shared[place] * width / group + column];
            }
        }
        expect(close(together, std::vector<double>(weighted.begin(), weighted.end()), 1e-5), name + " keeps its weights");
    }

    table[longest] = count;
    try {
        engine.attend(job, sequences, &slots);
        expect(false, name + " took a slot outside the cache");
    } catch (const std::invalid_argument&) {
        ++passed;
    }
}

// Long enough to be rounded and to be divided. Equal keys and values make the largest sums there are.
void check_rounded_attention(Engine& engine, Size head_width, bool causal, Size window, bool equal) {
    const Size tokens = 135, heads = 2, width = heads * head_width, reach = 3;
    const Numbers query = random_numbers(tokens * width), bias = random_numbers(heads * (2 * reach + 1));
    Numbers key = equal ? Numbers(query.size(), 1) : random_numbers(query.size()), value = equal ? key : random_numbers(query.size());
    for (Size at = 0; !equal && at < width; ++at) value[at] = 0, value[width + at] *= 3, key[2 * width + at] = 0;
    Numbers output(query.size(), NAN), rest = output;
    AttentionJob job = {{query.data(), width}, {key.data(), width}, {value.data(), width}, heads, head_width,
                        0.5f, causal, equal ? nullptr : bias.data(), reach, output.data(), heads, window, true};
    const Sequences whole = {{tokens}, {tokens}, tokens, tokens};
    engine.attend(job, whole, nullptr);
    const std::string name = named("rounded attention", {head_width, causal, window, equal});
    expect(close(output, plain_attention(job, whole), 3 / 2046.0), name);  // half a step of the largest value
    if (!causal || window) return;

    // A prompt gives the same bits in any two parts, whatever follows.
    const Size first = 71;
    const Numbers sound = value;
    for (const bool rounded : {true, false}) {
        value = sound, job.rounded = rounded, job.query.data = query.data(), job.output = output.data();
        engine.attend(job, whole, nullptr);
        job.output = rest.data();
        engine.attend(job, {{first}, {first}, first, first}, nullptr);
        job.query.data += first * width, job.output += first * width;
        value[(tokens - 1) * width] = NAN;
        engine.attend(job, {{tokens - first}, {tokens}, tokens - first, tokens}, nullptr);
        expect(std::equal(output.begin(), output.end() - width, rest.begin()) && std::isnan(rest.end()[-head_width]),
               name + named(" in parts", {rounded}));
    }
}

void check_rank(Engine& engine, Size width, Size count) {
    const Size rows = 3;
    Numbers logits = random_numbers(rows * width, 50), values(rows * count);
    for (Size at = 0; at < width; ++at) logits[at] = std::round(logits[at] / 10) - 200;  // ties, all negative
    if (width > count) logits.back() = -INFINITY;
    std::vector<std::int64_t> ids(rows * count), expected_ids;
    engine.best(logits.data(), rows, width, count, values.data(), ids.data());
    std::vector<double> expected_values, expected_sums;
    for (Size row = 0; row < rows; ++row) {
        const float* own = &logits[row * width];
        std::vector<std::int64_t> order(width);
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(), [&](Size a, Size b) { return own[a] > own[b]; });
        for (Size at = 0; at < count; ++at) expected_ids.push_back(order[at]), expected_values.push_back(own[order[at]]);
        double total = 0;
        for (Size at = 0; at < width; ++at) total += std::exp(double(own[at]));
        expected_sums.push_back(std::log(total));
    }
    expect(ids == expected_ids && close(values, expected_values, 0), named("best", {width, count}));
    Numbers sums(rows);
    engine.log_sum_exp(logits.data(), rows, width, sums.data());
    expect(close(sums, expected_sums, 1e-6), named("log_sum_exp", {width}));
}

void check_rescore(Engine& engine, Size inputs) {
    const Size rows = 3, outputs = 21, count = 4;
    const Numbers input = random_numbers(rows * inputs), bias = random_numbers(outputs);
    const Numbers steps = random_numbers(outputs, 1e-5f), weight = random_numbers(outputs * inputs, 32767);
    const std::vector<std::int16_t> table(weight.begin(), weight.end());
    Numbers output = random_numbers(rows * outputs);
    std::vector<double> expected(output.begin(), output.end());
    for (Size at = 0; at < rows * outputs; ++at) {
        const Size row = at / outputs, id = at % outputs;
        const float *first = &output[row * outputs], *x = &input[row * inputs];
        if (std::count_if(first, first + outputs, [&](float other) { return other > output[at]; }) >= count) continue;
        expected[at] = std::inner_product(x, x + inputs, &table[id * inputs], 0.0) * steps[id] + bias[id];
    }
    const Matrix matrix = engine.pack({weight.data(), false, bias.data()}, {outputs, inputs});
    engine.rescore(matrix, {table.data(), steps.data(), input.data(), rows, count, output.data()});
    expect(close(output, expected, 1e-5), named("rescore", {inputs}));

    // Without a table, the weights are those that the matrix gives back.
    const Matrix small = engine.pack({random_numbers(outputs * inputs).data(), false, bias.data()}, {outputs, inputs});
    engine.rescore(small, {nullptr, nullptr, input.data(), rows, outputs, output.data()});
    Numbers row(inputs);
    for (Size at = 0; at < rows * outputs; ++at) {
        const Size id = at % outputs;
        small.look_up(&id, 1, row.data());
        expected[at] = std::inner_product(row.begin(), row.end(), &input[at / outputs * inputs], double(bias[id]));
    }
    expect(close(output, expected, 1e-5), named("rescore without a table", {inputs}));
}

void check_product(Engine& engine, Size rows, Size columns, Size depth) {
    const Numbers left = random_numbers(rows * depth), right = random_numbers(depth * columns);
    const Numbers bias = random_numbers(columns);
    for (const int turned : {0, 1, 2, 3}) {
        const Grid a = turned & 1 ? Grid{left.data(), 1, rows} : Grid{left.data(), depth, 1};
        const Grid b = turned & 2 ? Grid{right.data(), 1, depth} : Grid{right.data(), columns, 1};
        std::vector<double> expected;
        for (Size at = 0; at < rows * columns; ++at) {
            double sum = turned ? bias[at % columns] : 0;
            for (Size k = 0; k < depth; ++k) {
                sum += double(a.data[at / columns * a.down + k * a.across]) * b.data[k * b.down + at % columns * b.across];
            }
            expected.push_back(sum);
        }
        Numbers output(rows * columns);
        engine.product({a, b, turned ? bias.data() : nullptr, rows, columns, depth, output.data()});
        expect(close(output, expected, 1e-4), named("product", {rows, columns, depth, turned}));
    }
}

void check_drop(Engine& engine) {
    const Numbers ones(4001, 1);
    Numbers output(ones.size());
    engine.drop({0.25f, 0x123456789abcdef}, ones.data(), ones.size(), output.data());
    const Size dropped = std::count(output.begin(), output.end(), 0.0f);
    const Size kept = std::count(output.begin(), output.end(), 1 / 0.75f);
    expect(dropped + kept == Size(ones.size()) && std::abs(dropped - 1000) < 100, "drop");
}

void check_cross_entropy(Engine& engine, Size width) {
    const Size rows = 3;
    const std::int64_t targets[] = {0, width / 2, width - 1};
    Numbers logits = random_numbers(rows * width, 30), losses(rows);
    std::vector<double> expected_losses(rows), gradient;
    for (Size row = 0; row < rows; ++row) {
        double total = 0;
        for (Size at = 0; at < width; ++at) total += std::exp(double(logits[row * width + at]));
        for (Size at = 0; at < width; ++at) {
            const double chance = std::exp(double(logits[row * width + at])) / total;
            const double wanted = 0.1 / width + 0.9 * (at == targets[row]);
            expected_losses[row] -= wanted * std::log(chance);
            gradient.push_back(2 * (chance - wanted));
        }
    }
    engine.cross_entropy({logits.data(), targets, rows, width, 0.1f, 2, losses.data()});
    expect(close(losses, expected_losses, 1e-5) && close(logits, gradient, 1e-5), named("cross_entropy", {width}));
}

// Forwards against the kernel that predicts; backwards against the slope along a random direction.
void check_learning(Engine& engine, Size heads, Size head_width, bool causal, float rate) {
    const Sequences sequences = {{1, 5, 50}, {causal ? 1 : 9, 5, causal ? 50 : 19}, 56, causal ? 56 : 33};
    const Size width = heads * head_width, sizes[] = {56 * width, sequences.key_rows * width, sequences.key_rows * width};
    Numbers inputs[3], gradients[3], output(sizes[0]);
    for (int part = 0; part < 3; ++part) inputs[part] = random_numbers(sizes[part]), gradients[part] = Numbers(sizes[part], NAN);
    const Numbers above = random_numbers(sizes[0]);
    const AttentionJob job = {{inputs[0].data(), width}, {inputs[1].data(), width}, {inputs[2].data(), width},
                              heads, head_width, 0.5f, causal, nullptr, 0, output.data()};
    const auto forward = [&] {
        engine.learn_attention(job, {{rate, 7}, nullptr, nullptr, nullptr, nullptr, 0}, sequences);
        return std::inner_product(output.begin(), output.end(), above.begin(), 0.0);
    };
    engine.attend(job, sequences, nullptr);
    const std::vector<double> expected(output.begin(), output.end());
    std::fill(output.begin(), output.end(), NAN);
    expect(std::isfinite(forward()), named("learning writes every output", {heads, head_width, causal}));
    expect(close(output, expected, 1e-5) == (rate == 0), named("learning forwards", {heads, head_width, causal}));

    engine.learn_attention(job, {{rate, 7}, above.data(), gradients[0].data(), gradients[1].data(), gradients[2].data(), 0}, sequences);
    for (int part = 0; part < 3; ++part) {
        const Numbers nudge = random_numbers(sizes[part], 0.005f);
        const auto moved = [&](float times) {
            for (Size at = 0; at < sizes[part]; ++at) inputs[part][at] += times * nudge[at];
            return forward();
        };
        const double higher = moved(1), rise = (higher - moved(-2)) / 2;
        moved(1);
        const double predicted = std::inner_product(nudge.begin(), nudge.end(), gradients[part].begin(), 0.0);
        expect(std::abs(rise - predicted) < 2e-5, named("learning backwards", {heads, head_width, causal, part}));
    }
}

}  // namespace

int main(int count, char** arguments) {
    const auto sets = count > 1 ? std::vector<std::string>(arguments + 1, arguments + count) : instruction_sets();
    if (sets == std::vector<std::string>{"--list"}) {
        for (const std::string& set : instruction_sets()) std::printf("%s\n", set.c_str());
        return 0;
    }
    expect(!sets.empty(), "the processor has one of the instruction sets");
    check_division();
    check_speeds();
    for (const std::string& set : sets) {
        check_threads(set);
        for (const int threads : {1, 3}) {
            std::printf("%s on %d threads\n", set.c_str(), threads);
            Engine engine(set, threads);
            check_linear(engine);
            for (const Size inputs : {300, 512, 960}) check_nibbles(engine, inputs);
            check_activations(engine);
            for (const bool choice : {false, true}) {
                for (const Size width : {3, 8, 17, 100}) check_norm(engine, 11, width, choice, width == 100 ? 1e5f : 1);
                check_attention(engine, 1, 3, choice, 1);
                check_attention(engine, 3, 20, choice, 50);
                check_attention(engine, 2, 64, choice, 0.125f);
                check_attention(engine, 6, 10, choice, 0.5f, 3, 4);
                check_rounded_attention(engine, choice ? 5 : 40, true, 0, choice);
                check_rounded_attention(engine, 9, choice, choice ? 70 : 0, false);
                check_rounded_attention(engine, 3, false, 9, choice);
                check_outliers(engine, choice ? 13 : 1, choice ? 200 : 24, 70);
                check_heads(engine, choice ? 11 : 1, 3, choice ? 10 : 64);
                check_learning(engine, 2, 5, choice, 0);
                check_learning(engine, 1, 17, choice, 0.3f);
            }
            for (const auto& [rows, columns, depth] : {std::array<Size, 3>{1, 1, 1}, {55, 67, 7}, {7, 259, 3}, {2, 18, 261}}) {
                check_product(engine, rows, columns, depth);
            }
            check_drop(engine);
            for (const Size width : {1, 8, 77}) check_cross_entropy(engine, width);
            for (const Size inputs : {1, 16, 45}) check_rescore(engine, inputs);
            for (const Size width : {1, 8, 31, 1000}) check_rank(engine, width, std::min<Size>(width, 8));
        }
    }
    std::printf("kernels: %d passed, %d failed\n", passed, failed);
    return failed > 0;
}
