// Checks on simulated cores that slow ones get less work, and that like ones get the same.
#include <cmath>
#include <numeric>

#include "expect.h"

namespace {

// Has cores of these speeds share `total` items, and learns from it. Returns when the last would end.
double simulate(Speeds& speeds, const std::vector<double>& cores, Size total, double noise = 0) {
    const Size threads = cores.size();
    const std::vector<double> parts = speeds.parts(threads);
    std::vector<Effort> efforts;
    double longest = 0;
    Size next = 0;
    for (Size index = 0; index < threads; ++index) {
        const auto [first, end] = fair_share(total, index, threads, parts);
        if (first != next || end < first) return INFINITY;
        const double seconds = (end - first) / cores[index];
        efforts.push_back({double(end - first), seconds * (1 + random_numbers(1, noise)[0])});
        longest = std::max(longest, seconds), next = end;
    }
    speeds.learn(efforts);
    return next == total ? longest : INFINITY;
}

void check_hybrid(Size fast, Size slow, double ratio) {
    std::vector<double> cores(fast, 1);
    cores.resize(fast + slow, ratio);
    const double all = std::accumulate(cores.begin(), cores.end(), 0.0);
    Speeds speeds;
    for (const char* when : {"slow cores get less", "after the threads have moved"}) {
        for (int step = 0; step < 100; ++step) simulate(speeds, cores, 2000, 0.1);
        expect(2000 / all / simulate(speeds, cores, 2000) > 0.9, named(when, {fast, slow}));
        std::reverse(cores.begin(), cores.end());
    }
    std::reverse(cores.begin(), cores.end());
    for (int step = 0; step < 100; ++step) simulate(speeds, cores, 2000);
    bool never_later = true;
    for (Size total = 0; total < 100; ++total) {
        Speeds learnt = speeds, fresh;
        never_later &= simulate(learnt, cores, total) <= simulate(fresh, cores, total) * 1.01;
    }
    expect(never_later, named("few items end no later than in even shares", {fast, slow}));
}

// What a real team's workers report must reach their later shares.
void check_team() {
    Speeds speeds;
    Room scratch;
    Size shares[3] = {};
    const auto work = [&](const Worker& worker) {
        const Span own = worker.share(900);
        shares[worker.index] = own.end - own.first;
        worker.did(worker.index == 2 ? 1 : 4, worker.now() - 1e6);  // so long ago that the clock has no say
    };
    for (int step = 0; step < 60; ++step) run_together({{work, nullptr}}, 3, scratch, speeds);
    expect(std::abs(shares[0] - 400) < 10 && std::abs(shares[2] - 100) < 10, "a slow worker's share shrinks");
}

}  // namespace

void check_speeds() {
    check_team();
    check_hybrid(2, 8, 0.5);
    check_hybrid(8, 16, 0.4);
    check_hybrid(4, 4, 0.25);

    Speeds speeds;
    std::vector<double> cores(32, 1);
    for (int step = 0; step < 200; ++step) simulate(speeds, cores, 2000, 0.1);
    expect(speeds.parts(32).empty(), "like cores have even shares");
    cores[5] = 0.01;
    simulate(speeds, cores, 2000);
    expect(speeds.parts(32).empty(), "one interruption changes no share");
}
