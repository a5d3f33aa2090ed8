#include "allocation.h"

#include "portable.h"

namespace crosshead {
namespace {

constexpr Size STRETCH = 16 * HUGE_PAGE;

Memory allocate(Size bytes) {
    void* memory = allocate_aligned(std::max<Size>(bytes, 1));
    if (!memory) throw std::bad_alloc();
    return {memory, free_aligned};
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
