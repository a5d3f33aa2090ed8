#include "matrix.h"

#include <cstring>

#include "portable.h"

namespace crosshead {
namespace {

#include "levels.h"

// A matrix's memory begins with these, and the outliers' inputs follow.
enum Header { BITS, OUTLIERS, HEADER };

Size header_bytes(Size outliers) { return round_up((HEADER + outliers) * sizeof(Size), LINE); }

Weights layout(Shape shape, Size bits, Size outliers) {
    require(shape.outputs >= 1 && shape.inputs >= 1 && shape.inputs <= MAX_INPUTS, "a linear layer takes 1 to 65536 inputs");
    require(bits == 4 || bits == 8, "weights have 4 or 8 bits");
    require(0 <= outliers && outliers <= shape.inputs, "there are more outliers than inputs");
    const Size depth = depth_of(shape.inputs), choices_at = depth * STRIP * bits / 8;
    const Size scales_at = choices_at + (bits == 4 ? depth / 2 : 0);
    const Size strip_bytes = round_up(scales_at + STRIP * (2 * sizeof(float) + outliers * sizeof(Half)), LINE);
    return {shape.inputs, shape.outputs, depth, bits == 4, outliers, nullptr, nullptr, choices_at, scales_at, strip_bytes};
}

Size bytes_of(const Weights& weights) {
    return header_bytes(weights.outliers) + divide_up(weights.outputs, STRIP) * weights.strip_bytes;
}

}  // namespace

Size depth_of(Size inputs) {
    // Half a block will do where the rotation can still mix all, as in 576 and 960.
    const Size halves = divide_up(inputs, BLOCK / 2);
    Size rest = halves;
    for (const Size prime : {3, 5}) {
        while (rest > 1 && rest % prime == 0) rest /= prime;
    }
    return halves > 1 && rest == 1 ? halves * BLOCK / 2 : round_up(inputs, BLOCK);
}

Matrix Matrix::blank(const Routines* routines, Arena& arena, Shape shape, Size bits, const std::vector<Size>& outliers) {
    const Size bytes = bytes_of(layout(shape, bits, outliers.size()));
    const std::shared_ptr<void> memory = arena.take(bytes);
    auto* header = static_cast<Size*>(std::memset(memory.get(), 0, header_bytes(outliers.size())));
    header[BITS] = bits, header[OUTLIERS] = outliers.size();
    std::copy(outliers.begin(), outliers.end(), header + HEADER);
    return within(routines, memory, bytes, shape);
}

Matrix Matrix::within(const Routines* routines, std::shared_ptr<void> memory, Size bytes, Shape shape) {
    const auto* header = static_cast<const Size*>(memory.get());
    require(bytes >= header_bytes(0), "no such matrix has that size");
    Weights weights = layout(shape, header[BITS], header[OUTLIERS]);
    require(bytes_of(weights) == bytes, "no such matrix has that size");
    require(all_within(header + HEADER, weights.outliers, shape.inputs), "an outlier is not among the inputs");
    weights.outlier_inputs = header + HEADER;
    weights.strips = static_cast<std::uint8_t*>(memory.get()) + header_bytes(weights.outliers);
    return {routines, std::move(memory), bytes, weights};
}

float Matrix::read(Size output, float* steps) const {
    const std::uint8_t* strip = weights.strips + output / STRIP * weights.strip_bytes;
    const Size own = output % STRIP;
    if (weights.nibbles) {
        for (Size at = 0; at < weights.depth; at += GROUP) {
            const Size pair = (at & ~GROUP) / 2;
            const std::uint8_t *bytes = strip + pair * STRIP + own * GROUP, *levels = LEVELS[strip[weights.choices_at + pair + own / GROUP]];
            for (Size input = 0; input < GROUP; ++input) steps[at + input] = levels[bytes[input] >> (at & GROUP) & 15] - OFFSET;
        }
    } else {
        const auto [inputs, sign] = routines->order;
        for (Size at = 0; at < weights.depth; at += inputs) {
            for (Size input = 0; input < inputs; ++input) steps[at + input] = std::int8_t(strip[at * STRIP + own * inputs + input] ^ sign);
        }
    }
    return reinterpret_cast<const float*>(strip + weights.scales_at)[own];
}

void Matrix::look_up(const std::int64_t* ids, Size count, float* output) const {
    require(!weights.outliers, "a matrix with outliers is no table");
    if (!all_within(ids, count, weights.outputs)) throw std::out_of_range("an id is outside the table");
    std::vector<float> row(weights.depth);
    for (const std::int64_t* id = ids; id < ids + count; ++id, output += weights.inputs) {
        const float scale = read(*id, row.data());
        routines->unrotate(row.data(), weights.depth);
        std::transform(row.data(), row.data() + weights.inputs, output, [scale](float x) { return x * scale; });
    }
}

void Table::look_up(const std::int64_t* ids, Size count, float* output) const {
    if (!all_within(ids, count, rows)) throw std::out_of_range("an id is outside the table");
    for (const std::int64_t* id = ids; id < ids + count; ++id, output += width) {
        const std::int16_t* row = numbers + *id * width;
        std::transform(row, row + width, output, [step = steps[*id]](std::int16_t x) { return x * step; });
    }
}

}  // namespace crosshead
