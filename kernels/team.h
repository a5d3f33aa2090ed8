// Threads that work through a list of calls together. They are started once for the whole list, and
// wait for each other by spinning, since a step of a decoder has hundreds of calls.
#pragma once

#include <functional>
#include <vector>

#include "allocation.h"
#include "speeds.h"

namespace crosshead {

struct Call {
    std::function<void(const Worker&)> routine;
    double* seconds;  // to which its time is added, if not null
};

void run_together(const std::vector<Call>&, int threads, Room& scratch, Speeds&);

// Cores for one team. Teams run side by side while the machine has cores for all their threads.
// Past that they would spin while their members lack a core, so they take turns, in order.
class Cores {
public:
    explicit Cores(int wanted);
    ~Cores();
    Cores(const Cores&) = delete;

    // How many of these threads other teams have lately left cores for, and at least one.
    static int spare(int wanted);

private:
    int count_;
};

}  // namespace crosshead
