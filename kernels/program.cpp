#include "program.h"

#include <algorithm>
#include <numeric>

namespace crosshead {

void Program::run(Engine& engine, const std::vector<Input>& inputs, float* output,
                  const std::vector<Layout>& layouts, const std::int64_t* positions) const {
    std::vector<float*> buffers;
    Size longest = 0;
    for (const Input& input : inputs) buffers.push_back(input.data), longest = std::max(longest, input.rows);
    buffers.push_back(output);

    const auto turn = engine.turn();
    float* room = engine.workspace(longest * std::accumulate(widths.begin(), widths.end(), Size(0)));
    for (const Size width : widths) buffers.push_back(room), room += longest * width;

    const auto at = [&](const Place& place) { return buffers.at(place.buffer) + place.column; };
    const auto strided = [&](const Place& place) { return Rows{at(place), place.stride}; };
    const auto rows = [&](const Place& place) { return inputs.at(place.source).rows; };
    std::size_t attended = 0;
    for (const auto& any : calls) {
        if (const auto* call = std::get_if<LinearCall>(&any)) {
            const auto *end = calls.data() + calls.size(), *next = &any + 1;
            while (next < end && !std::holds_alternative<LinearCall>(*next)) ++next;
            engine.linear(*call->matrix, {strided(call->input), rows(call->input), call->activation, at(call->output),
                                          call->combine, call->other ? at(*call->other) : nullptr,
                                          next < end ? &std::get<LinearCall>(*next).matrix->weights : nullptr});
        } else if (const auto* call = std::get_if<NormCall>(&any)) {
            NormJob job = call->job;
            job.input = at(call->input), job.update = call->update ? at(*call->update) : nullptr;
            job.rows = rows(call->input), job.output = at(call->output);
            job.stride = call->input.stride, job.residual = call->residual ? at(*call->residual) : nullptr;
            engine.add_norm(job);
        } else if (const auto* call = std::get_if<RotaryCall>(&any)) {
            RotaryJob job = call->job;
            job.input = strided(call->input), job.rows = rows(call->input);
            job.positions = positions, job.output = at(call->output);
            engine.rotate_heads(job);
        } else if (const auto* call = std::get_if<AttentionCall>(&any)) {
            const Layout& layout = layouts.at(attended++);
            AttentionJob job = call->job;
            job.query = strided(call->query), job.key = strided(call->key), job.value = strided(call->value);
            job.causal = layout.causal, job.output = at(call->output);
            engine.attend(job, {layout.queries, layout.keys, rows(call->query), rows(call->key)},
                          layout.slots ? &*layout.slots : nullptr);
        }
    }
}

}  // namespace crosshead
