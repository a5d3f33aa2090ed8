// The kernels as portable C++: picks the instruction set, owns the memory and checks the layouts.
#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "routines.h"

namespace crosshead {

constexpr Size MAX_INPUTS = 65536;  // beyond it, even 8-bit products could overflow their sum

// Those that this processor can run, best first.
std::vector<std::string> instruction_sets();

using Memory = std::unique_ptr<void, decltype(&std::free)>;

// A linear layer's weights, packed for the engine that made it.
struct Matrix {
    const Routines* routines;
    Memory memory;
    Weights weights;
};

struct Sequences {
    std::vector<Size> queries, keys;  // how many each has
    Size query_rows, key_rows;        // how many the tensors hold
};

// Cached keys and values, each (capacity, heads * head_width). The job's own go to `fresh` first.
struct Cells {
    float *keys, *values;
    Size capacity;
    const std::int64_t* table;  // (sequences, longest)
    Size longest;
    const std::int64_t* fresh;  // (key_rows,)
};

class Engine {
public:
    // "avx2_8bit" rounds activations as VNNI does, to judge that accuracy on any AVX2 processor.
    Engine(const std::string& instruction_set, int threads);

    Matrix pack(const float* weight, const float* bias, Size outputs, Size inputs);
    void linear(const Matrix&, Activation, Rows input, Size rows, float* output);
    void rescore(const Matrix&, const RescoreJob&);
    void add_norm(const NormJob&);
    void attend(AttentionJob, const Sequences&, const Cells*);
    std::vector<float> log_sum_exp(const float* logits, Size rows, Size width);
    void best(const float* logits, Size rows, Size width, Size count, float* values, std::int64_t* ids);

    // For training, in float32.
    void product(const ProductJob&);
    void drop(const Dropout&, const float* input, Size count, float* output);
    void cross_entropy(const LossJob&);
    void learn_attention(const AttentionJob&, Learning, const Sequences&);

private:
    Team team();

    const Routines* routines_;
    int threads_, activation_limit_;
    Memory scratch_{nullptr, std::free};
    Size scratch_bytes_ = 0;
};

}  // namespace crosshead
