#include "team.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "division.h"

namespace crosshead {

struct Team {
    struct alignas(2 * LINE) OwnEffort : Effort {};

    Room& scratch;
    const std::vector<double> parts;
    std::vector<OwnEffort> efforts;
    alignas(2 * LINE) std::atomic<Size> arrived = 0;
    alignas(2 * LINE) std::atomic<Size> round = 0;
    alignas(2 * LINE) std::atomic<Size> claimed = 0;
};

namespace {

using Clock = std::chrono::steady_clock;

constexpr int SPINS = 1000;  // some tens of microseconds; then whoever is late may need this very core
constexpr auto LATELY = std::chrono::milliseconds(250);

struct Machine {
    std::mutex mutex;
    std::condition_variable changed;
    const int cores = count_cores();
    int busy = 0, last_busy = 0;
    Clock::time_point last_time;
    Size tickets = 0, served = 0;
};

Machine& machine() {
    static Machine& only = *new Machine;  // never destroyed, since a daemon thread may outlive `main`
    return only;
}

}  // namespace

Span Worker::share(Size total) const { return fair_share(total, index, count, team->parts); }

bool Worker::has_uneven_shares() const { return !team->parts.empty(); }

double Worker::now() const { return count > 1 ? std::chrono::duration<double>(Clock::now().time_since_epoch()).count() : 0; }

void Worker::did(Size work, double since) const {
    Effort& own = team->efforts[index];
    if (work) own.work += work, own.seconds += now() - since;
}

Span Worker::claim(Size total, Size most) const {
    Size first = team->claimed.load(std::memory_order_relaxed), end;
    do {
        end = first + claim_size(total - first, most, count);
    } while (!team->claimed.compare_exchange_weak(first, end, std::memory_order_relaxed));
    return {first, end};
}

void Worker::wait() const {
    const Size round = team->round.load(std::memory_order_relaxed);
    if (team->arrived.fetch_add(1, std::memory_order_acq_rel) == count - 1) {
        team->arrived.store(0, std::memory_order_relaxed);
        team->claimed.store(0, std::memory_order_relaxed);
        team->round.store(round + 1, std::memory_order_release);
        return;
    }
    for (int spins = 0; team->round.load(std::memory_order_acquire) == round;) {
        spins < SPINS ? (++spins, spin()) : std::this_thread::yield();
    }
}

void* Worker::reserve(Size bytes) const {
    Room& scratch = team->scratch;
    if (bytes > scratch.bytes) {
        wait();
        try {
            if (index == 0) scratch.reserve(bytes);
        } catch (const std::bad_alloc&) {  // all throw below, or the others would wait for ever
        }
        wait();
        if (bytes > scratch.bytes) throw std::bad_alloc();
    }
    return scratch.memory.get();
}

void run_together(const std::vector<Call>& calls, int threads, Room& scratch, Speeds& speeds) {
    Team team = {scratch, speeds.parts(threads), std::vector<Team::OwnEffort>(threads)};
    const auto work = [&](const Worker& worker) {
        Clock::time_point start = Clock::now();
        for (const Call& call : calls) {
            call.routine(worker);
            worker.wait();
            if (worker.index) continue;
            const Clock::time_point now = Clock::now();
            if (call.seconds) *call.seconds += std::chrono::duration<double>(now - start).count();
            start = now;
        }
    };
    if (threads == 1) return work({0, 1, &team});
    std::atomic<bool> failed = false;
    run_on_threads(threads, [&](Size index) {
        try {
            work({index, threads, &team});
        } catch (const std::bad_alloc&) {
            failed = true;
        }
    });
    if (failed) throw std::bad_alloc();
    speeds.learn({team.efforts.begin(), team.efforts.end()});
}

Cores::Cores(int wanted) : count_(wanted) {
    Machine& own = machine();
    std::unique_lock held(own.mutex);
    const Size ticket = own.tickets++;
    own.changed.wait(held, [&] { return own.served == ticket && (!own.busy || own.busy + wanted <= own.cores); });
    ++own.served, own.busy += wanted;
    own.changed.notify_all();
}

Cores::~Cores() {
    Machine& own = machine();
    const std::lock_guard held(own.mutex);
    const Clock::time_point now = Clock::now();
    if (own.busy >= own.last_busy || now - own.last_time > LATELY) own.last_busy = own.busy, own.last_time = now;
    own.busy -= count_;
    own.changed.notify_all();
}

int Cores::spare(int wanted) {
    Machine& own = machine();
    const std::lock_guard held(own.mutex);
    const int used = std::max(own.busy, Clock::now() - own.last_time > LATELY ? 0 : own.last_busy);
    return used ? std::clamp(own.cores - used, 1, wanted) : wanted;
}

}  // namespace crosshead
