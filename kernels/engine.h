// The kernels as portable C++: picks the instruction set, checks each job, and has a team run it.
#pragma once

#include <atomic>
#include <string>

#include "division.h"
#include "matrix.h"
#include "team.h"

namespace crosshead {

// Those that this processor can run, best first.
std::vector<std::string> instruction_sets();

// A row as the product sees it.
struct Rounded {
    std::vector<float> rotated;
    std::vector<std::int8_t> steps;
    float step;
};

// Where the time inside the kernels has gone, since the engine was made.
struct Profile {
    double linear_operations = 0;  // a multiply and an add are two
    double linear_seconds = 0, attention_seconds = 0, other_seconds = 0;
};

class Engine {
public:
    Engine(const std::string& instruction_set, int threads);

    int threads() const { return threads_; }
    void set_threads(int);

    // The calls that `make_calls` makes are only checked and noted. Then one team runs them all, so
    // whatever they point to must last until this returns.
    void together(Size floats, const std::function<void(float* workspace)>& make_calls);

    Rounded round(const float* row, Size count, Operand) const;
    Matrix pack(const PackJob&, Shape, Size bits = 8, const std::vector<Size>& outliers = {});
    Matrix adopt(void* memory, Size bytes, Shape) const;  // one that `pack` made; the caller owns it
    void linear(const Matrix&, const LinearJob&);
    void rescore(const Matrix&, const RescoreJob&);
    void add_norm(const NormJob&);
    void rotate_heads(const RotaryJob&);
    void pick(Rows input, Size rows, const std::int64_t* chosen, Size count, Size width, float* output);
    void attend(const AttentionJob&, const Sequences&, const Slots*);
    void log_sum_exp(const float* logits, Size rows, Size width, float* output);
    void best(const float* logits, Size rows, Size width, Size count, float* values, std::int64_t* ids);

    // For training, in float32.
    void product(const ProductJob&);
    void drop(const Dropout&, const float* input, Size count, float* output);
    void cross_entropy(const LossJob&);
    void learn_attention(const AttentionJob&, Learning, const Sequences&);

    Profile profile;

private:
    void submit(double* seconds, bool divisible, std::function<void(const Worker&)> routine);
    void run(const std::vector<Call>&, int threads);

    const Routines* routines_;
    std::atomic<int> threads_;
    std::recursive_mutex mutex_;  // over the rooms, the speeds, the queue and the profile
    Room scratch_, workspace_;
    Speeds speeds_;
    std::vector<Call>* queue_ = nullptr;
    Arena arena_;
};

}  // namespace crosshead
