#include "allocation.h"

#include <sys/mman.h>

#include "portable.h"

namespace crosshead {
namespace {

constexpr Size HUGE_PAGE = 2 << 20, STRETCH = 16 * HUGE_PAGE;

// In huge pages if it fills one, since rows that lie a page apart would each wait for their address.
Memory allocate(Size bytes) {
    void* memory = nullptr;
    if (posix_memalign(&memory, bytes < HUGE_PAGE ? 2 * LINE : HUGE_PAGE, std::max<Size>(bytes, 1))) throw std::bad_alloc();
    if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);  // only a wish
    return {memory, std::free};
}

}  // namespace

void* Room::reserve(Size wanted) {
    if (wanted > bytes) {
        memory.reset(), bytes = 0;
        memory = allocate(wanted), bytes = wanted;
    }
    return memory.get();
}

std::shared_ptr<void> Arena::take(Size bytes) {
    const std::lock_guard held(mutex_);
    std::shared_ptr<void> stretch = stretch_.lock();
    if (!stretch || used_ + bytes > bytes_) {
        used_ = 0, bytes_ = std::max(round_up(bytes, HUGE_PAGE), STRETCH);
        stretch_ = stretch = allocate(bytes_);
    }
    void* start = static_cast<char*>(stretch.get()) + used_;
    used_ += round_up(bytes, LINE);
    return {stretch, start};
}

}  // namespace crosshead
