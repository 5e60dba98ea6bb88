// SPDX-License-Identifier: GPL-2.0
#include "live/host/pagemap.h"

#include <fcntl.h>
#include <unistd.h>

namespace perfx {

// See Documentation/admin-guide/mm/pagemap.rst in Linux.
size_t read_frames(const Fd& pagemap, uint64_t address, std::span<uint64_t> frames) {
    const uint64_t page = address / static_cast<uint64_t>(getpagesize());
    const ssize_t size = pread(pagemap.get(), frames.data(), frames.size_bytes(),
                               static_cast<off_t>(page * sizeof(uint64_t)));
    const size_t count = size > 0 ? static_cast<size_t>(size) / sizeof(uint64_t) : 0;
    for (uint64_t& entry : frames.first(count))
        entry = entry >> 63 != 0 ? entry & ((uint64_t{1} << 55) - 1) : 0;
    return count;
}

bool pagemap_shows_frames() {
    // It has just been written, so its page is present.
    uint64_t frame = 0;
    read_frames(Fd(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)),
                reinterpret_cast<uintptr_t>(&frame), {&frame, 1});
    return frame != 0;
}

}  // namespace perfx
