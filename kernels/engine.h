// The kernels as portable C++: picks the instruction set, owns the memory and checks the layouts.
#pragma once

#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "routines.h"

namespace crosshead {

constexpr Size MAX_INPUTS = 65536;  // beyond it, even 8-bit products could overflow their sum

// Those that this processor can run, best first.
std::vector<std::string> instruction_sets();

// Rows of a table of 16-bit numbers, each times its own step.
struct Table {
    const std::int16_t* numbers;
    const float* steps;
    Size rows, width;

    void look_up(const std::int64_t* ids, Size count, float* output) const;
};

using Memory = std::unique_ptr<void, decltype(&std::free)>;

// A linear layer's weights, packed for the engine that made it.
struct Matrix {
    const Routines* routines;
    std::shared_ptr<void> memory;
    Size bytes;
    Weights weights;
};

// A row as the product sees it.
struct Rounded {
    std::vector<float> rotated;
    std::vector<std::int8_t> steps;
    float step;
};

// Memory that is used again and again, since fresh pages are slow.
struct Room {
    Memory memory{nullptr, std::free};
    Size bytes = 0;

    void* reserve(Size wanted);
};

// Packs weights side by side in huge pages. A step reads them all, and in small pages it would
// wait for addresses to be translated. A stretch lasts as long as any matrix within it.
class Arena {
public:
    std::shared_ptr<void> take(Size bytes);

private:
    std::weak_ptr<void> stretch_;
    Size used_ = 0, bytes_ = 0;
};

struct Sequences {
    std::vector<Size> queries, keys;  // how many each has
    Size query_rows, key_rows;        // how many the tensors hold
};

// Where the time inside the kernels has gone, since the engine was made.
struct Profile {
    double linear_operations = 0;  // a multiply and an add are two
    double linear_seconds = 0, attention_seconds = 0, other_seconds = 0;
};

class Engine {
public:
    Engine(const std::string& instruction_set, int threads);

    // Each calling thread gets an OpenMP team of its own. Side by side they would fight for the cores.
    static std::unique_lock<std::recursive_mutex> turn();
    float* workspace(Size count);  // good until the turn ends

    int threads() const { return threads_; }
    void set_threads(int);

    Rounded round(const float* row, Size count, Operand) const;
    Matrix pack(const void* weight, const float* bias, Size outputs, Size inputs, bool bfloat16 = false,
                const std::vector<Size>& outliers = {});
    Matrix adopt(void* memory, Size bytes, Size outputs, Size inputs);  // one that `pack` made; the caller owns it
    void linear(const Matrix&, const LinearJob&);
    void rescore(const Matrix&, const RescoreJob&);
    void add_norm(const NormJob&);
    void rotate_heads(const RotaryJob&);
    void attend(const AttentionJob&, const Sequences&, const Slots*);
    std::vector<float> log_sum_exp(const float* logits, Size rows, Size width);
    void best(const float* logits, Size rows, Size width, Size count, float* values, std::int64_t* ids);

    // For training, in float32.
    void product(const ProductJob&);
    void drop(const Dropout&, const float* input, Size count, float* output);
    void cross_entropy(const LossJob&);
    void learn_attention(const AttentionJob&, Learning, const Sequences&);

    Profile profile;

private:
    Team team();
    Size packed_bytes(Size outputs, Size inputs, Size outliers) const;
    Matrix laid_out(std::shared_ptr<void> memory, Size outputs, Size inputs, Size outliers) const;

    const Routines* routines_;
    int threads_;
    Room scratch_, workspace_;
    Arena arena_;
};

}  // namespace crosshead
