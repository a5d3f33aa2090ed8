// How fast each thread of a team has lately worked. On a processor with fast and slow cores, even
// shares would have the fast ones wait. Speeds are measured, since the system moves threads as it likes.
#pragma once

#include <vector>

#include "routines.h"

namespace crosshead {

struct Effort {
    double work = 0, seconds = 0;
};

class Speeds {
public:
    // Each thread's part of the team's speed, or nothing if they are all much the same.
    std::vector<double> parts(Size threads) const;
    void learn(const std::vector<Effort>&);

private:
    std::vector<double> logarithms_;
};

// A thread's items: by its part, or evenly if there are so few that this ends as soon.
Span fair_share(Size total, Size index, Size threads, const std::vector<double>& parts);

}  // namespace crosshead
