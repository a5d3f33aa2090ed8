// Aligned memory to work in, and to keep weights in.
#pragma once

#include <memory>
#include <mutex>

#include "platform.h"

namespace crosshead {

using Memory = std::unique_ptr<void, decltype(&free_aligned)>;

// Memory that is used again and again, since fresh pages are slow.
struct Room {
    Memory memory{nullptr, free_aligned};
    Size bytes = 0;

    void* reserve(Size wanted);
};

// Packs weights side by side in huge pages. A step reads them all, and in small pages it would
// wait for addresses to be translated. A stretch lasts as long as any matrix within it.
class Arena {
public:
    std::shared_ptr<void> take(Size bytes);

private:
    std::mutex mutex_;
    std::weak_ptr<void> stretch_;
    Size used_ = 0, bytes_ = 0;
};

}  // namespace crosshead
