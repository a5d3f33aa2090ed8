#include "allocation.h"

#include <sys/mman.h>

#include "portable.h"

namespace crosshead {
namespace {

constexpr Size HUGE_PAGE = 2 << 20, STRETCH = 16 * HUGE_PAGE;

Memory allocate(Size bytes, Size alignment) {
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, std::max<Size>(bytes, 1))) throw std::bad_alloc();
    return {memory, std::free};
}

}  // namespace

void* Room::reserve(Size wanted) {
    if (wanted > bytes) {
        memory.reset(), bytes = 0;
        memory = allocate(wanted, 2 * LINE), bytes = wanted;
    }
    return memory.get();
}

std::shared_ptr<void> Arena::take(Size bytes) {
    const std::lock_guard held(mutex_);
    std::shared_ptr<void> stretch = stretch_.lock();
    if (!stretch || used_ + bytes > bytes_) {
        used_ = 0, bytes_ = std::max(round_up(bytes, HUGE_PAGE), STRETCH);
        stretch_ = stretch = allocate(bytes_, HUGE_PAGE);
        madvise(stretch.get(), bytes_, MADV_HUGEPAGE);  // only a wish
    }
    void* start = static_cast<char*>(stretch.get()) + used_;
    used_ += round_up(bytes, LINE);
    return {stretch, start};
}

}  // namespace crosshead
