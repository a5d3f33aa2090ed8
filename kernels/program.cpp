#include "program.h"

#include <algorithm>
#include <numeric>

namespace crosshead {

std::optional<Slots> slots_in(const Layout& layout, const Cached& cached) {
    std::optional<Slots> slots = layout.slots;
    if (slots) {
        slots->keys = cached.keys, slots->values = cached.values, slots->halved = cached.halved;
        slots->capacity = cached.capacity, slots->weights = cached.watched ? slots->weights : nullptr;
    }
    return slots;
}

void Program::run(Engine& engine, const std::vector<Input>& inputs, float* output, const std::vector<Layout>& layouts,
                  const std::vector<std::vector<Cached>>& caches, const std::int64_t* positions) const {
    std::vector<float*> buffers;
    Size longest = 0;
    for (const Input& input : inputs) buffers.push_back(input.data), longest = std::max(longest, input.rows);
    buffers.push_back(output);

    const auto at = [&](const Place& place) { return buffers.at(place.buffer) + place.column; };
    const auto strided = [&](const Place& place) { return Rows{at(place), place.stride}; };
    const auto rows = [&](const Place& place) { return inputs.at(place.source).rows; };
    const auto next_weights = [&](auto call) -> const Weights* {
        while (++call < calls.data() + calls.size()) {
            const auto* linear = std::get_if<LinearCall>(call);
            if (linear && rows(linear->input)) return &linear->matrix->weights;
        }
        return nullptr;
    };
    engine.together(longest * std::accumulate(widths.begin(), widths.end(), Size(0)), [&](float* room) {
        for (const Size width : widths) buffers.push_back(room), room += longest * width;
        std::vector<std::size_t> attended(layouts.size());
        for (const auto& any : calls) {
            if (const auto* call = std::get_if<LinearCall>(&any)) {
                engine.linear(*call->matrix, {strided(call->input), rows(call->input), call->activation, at(call->output),
                                              call->combine, call->other ? at(*call->other) : nullptr, next_weights(&any)});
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
            } else if (const auto* call = std::get_if<PickCall>(&any)) {
                const auto* chosen = reinterpret_cast<const std::int64_t*>(inputs.at(call->output.source).data);
                engine.pick(strided(call->input), rows(call->input), chosen, rows(call->output), call->output.stride, at(call->output));
            } else if (const auto* call = std::get_if<AttentionCall>(&any)) {
                const Layout& layout = layouts.at(call->layout);
                const auto own = slots_in(layout, caches.at(call->layout).at(attended[call->layout]++));
                AttentionJob job = call->job;
                job.query = strided(call->query), job.key = strided(call->key), job.value = strided(call->value);
                job.causal = layout.causal, job.output = at(call->output);
                engine.attend(job, {layout.queries, layout.keys, rows(call->query), rows(call->key)}, own ? &*own : nullptr);
            }
        }
    });
}

}  // namespace crosshead
