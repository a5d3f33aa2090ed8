#include "platform.h"

#include <array>
#include <cstdlib>
#include <thread>
#include <vector>

#if !defined(__aarch64__)
#include <immintrin.h>
#endif

#if defined(_WIN32)
#include <intrin.h>
#include <malloc.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#endif

namespace crosshead {

#if defined(__aarch64__)

bool has(const Feature& feature) {
#if defined(__APPLE__)
    int present = 0;
    std::size_t size = sizeof present;
    return sysctlbyname(feature.sysctl, &present, &size, nullptr, 0) == 0 && present;
#else
    return getauxval(feature.word == HWCAP ? AT_HWCAP : AT_HWCAP2) >> feature.bit & 1;
#endif
}

void spin() { asm volatile("isb"); }  // `yield` takes no time on most cores

#else

namespace {

#if defined(_MSC_VER) && !defined(__clang__)
std::array<int, 4> cpuid(int leaf, int subleaf) {
    std::array<int, 4> words;
    __cpuidex(words.data(), leaf, subleaf);
    return words;
}

int saved_registers() { return int(_xgetbv(0)); }
#else
std::array<int, 4> cpuid(int leaf, int subleaf) {
    std::array<int, 4> words;
    asm("cpuid" : "=a"(words[EAX]), "=b"(words[EBX]), "=c"(words[ECX]), "=d"(words[EDX]) : "a"(leaf), "c"(subleaf));
    return words;
}

int saved_registers() {
    int low;
    asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}
#endif

}  // namespace

bool has(const Feature& feature) {
    const bool can_ask_system = cpuid(1, 0)[ECX] >> 27 & 1;
    return can_ask_system && (saved_registers() & feature.registers) == feature.registers &&
           cpuid(0, 0)[EAX] >= feature.leaf && (cpuid(feature.leaf, feature.subleaf)[feature.word] >> feature.bit & 1);
}

void spin() { _mm_pause(); }

#endif

#if defined(_WIN32)

// Its large pages take a privilege that users do not have.
void* allocate_aligned(Size bytes) { return _aligned_malloc(bytes, 2 * LINE); }
void free_aligned(void* memory) { _aligned_free(memory); }

#else

void* allocate_aligned(Size bytes) {
    void* memory = nullptr;
    if (posix_memalign(&memory, bytes < HUGE_PAGE ? 2 * LINE : HUGE_PAGE, bytes)) return nullptr;
#if defined(__linux__)
    if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);  // only a wish
#endif
    return memory;
}

void free_aligned(void* memory) { std::free(memory); }

#endif

int count_cores() {
#if defined(__linux__)
    if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
    return int(std::thread::hardware_concurrency());
}

namespace {

ParallelFor borrowed = nullptr;

// A thread is handed several indices where PyTorch has fewer threads than are wanted, and starts the rest.
void run_indices(Size first, Size end, void* given) noexcept {
    const auto& work = *static_cast<const std::function<void(Size)>*>(given);
    std::vector<std::thread> others;
    for (Size index = first + 1; index < end; ++index) others.emplace_back(work, index);
    work(first);
    for (std::thread& other : others) other.join();
}

}  // namespace

void borrow_threads(ParallelFor parallel_for) { borrowed = parallel_for; }

void run_on_threads(int threads, const std::function<void(Size)>& work) {
    void* given = const_cast<std::function<void(Size)>*>(&work);
    // The work cannot fail, so an error means that none of it was begun.
    if (!borrowed || borrowed(0, threads, 1, run_indices, given) != 0) run_indices(0, threads, given);
}

}  // namespace crosshead
