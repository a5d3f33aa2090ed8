// All that the kernels ask of the operating system and the processor.
#pragma once

#include <functional>

#include "routines.h"

namespace crosshead {

// Whether the processor has it, and the system saves its registers.
bool has(const Feature&);

constexpr Size HUGE_PAGE = 2 << 20;

// Aligned to two cache lines, and in huge pages where the system gives them, since rows that lie a
// page apart would each wait for their address. Null if there is no room.
void* allocate_aligned(Size bytes);
void free_aligned(void*);

// Those that this process may run on.
int count_cores();

// One turn of a loop that waits for another thread.
void spin();

// PyTorch's `torch_parallel_for`. Its threads spin for a while after each of its operations, so
// threads of our own would have to fight them for the cores.
using ParallelFor = std::int32_t (*)(Size first, Size end, Size grain, void (*)(Size first, Size end, void*), void*);
void borrow_threads(ParallelFor);

// Calls `work` with each index, all at the same time. It must not throw. This is quickest where PyTorch is set
// to as many threads: it wakes all that it has, and any more are started for this call alone.
void run_on_threads(int threads, const std::function<void(Size index)>& work);

}  // namespace crosshead
