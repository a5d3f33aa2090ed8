// Attention over packed sequences. The weights are never held for more than a few queries at a time,
// so memory grows with the length and not with its square.
#pragma once

// One way to attend with many queries.
template <typename Number>
struct Way {
    Size (*room)(const AttentionJob&, const AttentionTask&);
    void (*attend)(const AttentionJob&, const AttentionTask&, Stored<Number> keys, Stored<Number> values, float* scratch);
};

template <typename Number>
Way<Number> way_for([[maybe_unused]] const AttentionJob& job, [[maybe_unused]] const AttentionTask& task) {
#if HAS_PAIRS
    if (is_rounded(job, task)) return {RoundedHead::room, attend_rounded<Number>};
#endif
    return {tiles_room, attend_in_tiles<Number>};
}

template <typename Number>
void attend_from(const Worker& worker, const AttentionJob& job, const Slots* slots, Stored<Number> keys,
                 Stored<Number> values, const AttentionTask* tasks, Size count) {
    Size room = 0;
    for (const AttentionTask* task = tasks; task < tasks + count; ++task) {
        room = most(room, (task->in_place ? step_room : way_for<Number>(job, *task).room)(job, *task));
    }
    float* scratch = own_room(worker, room);
    if (slots && slots->fresh_count) {
        for (auto [row, end] = worker.share(slots->fresh_count); row < end; ++row) {
            const Size slot = slots->fresh[row] * keys.stride;
            const float *key = job.key.data + row * job.key.stride, *value = job.value.data + row * job.value.stride;
            by_vectors(keys.stride, [&](Size at, Size left) {
                store(static_cast<Number*>(slots->keys) + slot + at, load(key + at, left), left);
                store(static_cast<Number*>(slots->values) + slot + at, load(value + at, left), left);
            });
        }
        worker.wait();
    }
    for (Span own; own = worker.claim(count, 1), own.first < own.end;) {
        const AttentionTask& task = tasks[own.first];
        if (task.in_place) {
            attend_in_place(job, task, keys, values, scratch, slots ? slots->weights : nullptr, slots ? slots->longest : 0);
        } else {
            way_for<Number>(job, task).attend(job, task, keys, values, scratch);
        }
    }
}

void attend(const Worker& worker, const AttentionJob& job, const Slots* slots, const AttentionTask* tasks, Size count) {
    const Size width = job.heads / job.group * job.head_width;
    if (!slots) {
        attend_from<float>(worker, job, slots, {job.key.data, job.key.stride}, {job.value.data, job.value.stride}, tasks, count);
    } else if (slots->halved) {
        attend_from<Half>(worker, job, slots, {static_cast<Half*>(slots->keys), width}, {static_cast<Half*>(slots->values), width}, tasks, count);
    } else {
        attend_from<float>(worker, job, slots, {static_cast<float*>(slots->keys), width}, {static_cast<float*>(slots->values), width}, tasks, count);
    }
}
