#include "speeds.h"

#include <cmath>
#include <numeric>

#include "division.h"
#include "portable.h"

namespace crosshead {
namespace {

constexpr double ALIKE = 0.2;     // in logarithms: like cores differ by up to this
constexpr double FARTHEST = 1.5;  // below the fastest, so that every thread goes on getting work to be timed on
// A thread that was interrupted once must not lose its share.
constexpr double LEARNING_RATE = 0.1, LARGEST_SURPRISE = 0.3;

}  // namespace

std::vector<double> Speeds::parts(Size threads) const {
    if (Size(logarithms_.size()) < threads) return {};
    const auto [slowest, fastest] = std::minmax_element(logarithms_.begin(), logarithms_.begin() + threads);
    if (*fastest - *slowest < ALIKE) return {};
    std::vector<double> parts(threads);
    for (Size index = 0; index < threads; ++index) parts[index] = std::exp(std::max(logarithms_[index] - *fastest, -FARTHEST));
    const double whole = std::accumulate(parts.begin(), parts.end(), 0.0);
    for (double& part : parts) part /= whole;
    return parts;
}

void Speeds::learn(const std::vector<Effort>& efforts) {
    logarithms_.resize(std::max(logarithms_.size(), efforts.size()));
    std::vector<std::pair<Size, double>> surprises;
    double mean = 0;
    for (Size index = 0; index < Size(efforts.size()); ++index) {
        const auto [work, seconds] = efforts[index];
        if (work > 0 && seconds > 0) mean += surprises.emplace_back(index, std::log(work / seconds) - logarithms_[index]).second;
    }
    // What all have in common is due to the job.
    for (const auto& [index, surprise] : surprises) {
        logarithms_[index] += LEARNING_RATE * std::clamp(surprise - mean / surprises.size(), -LARGEST_SURPRISE, LARGEST_SURPRISE);
    }
}

Span fair_share(Size total, Size index, Size threads, const std::vector<double>& parts) {
    if (parts.empty()) return even_share(total, index, threads);
    Span own = {}, next = {};
    double so_far = 0, longest = 0, longest_if_even = 0;
    for (Size thread = 0; thread < threads; ++thread) {
        so_far += parts[thread];
        next = {next.end, Size(so_far * total + 0.5)};
        if (thread == index) own = next;
        const Span even = even_share(total, thread, threads);
        longest = std::max(longest, (next.end - next.first) / parts[thread]);
        longest_if_even = std::max(longest_if_even, (even.end - even.first) / parts[thread]);
    }
    return longest < longest_if_even ? own : even_share(total, index, threads);
}

}  // namespace crosshead
