// SPDX-License-Identifier: GPL-2.0
#include "live/host/pagemap.h"

#include <fcntl.h>
#include <unistd.h>

namespace perfx {
namespace {

// See Documentation/admin-guide/mm/pagemap.rst in Linux.
constexpr uint64_t present_bit = uint64_t{1} << 63, frame_bits = (uint64_t{1} << 55) - 1;

std::span<uint64_t> read_entries(const Fd& pagemap, uint64_t address, std::span<uint64_t> entries) {
    const uint64_t page = address / static_cast<uint64_t>(getpagesize());
    const ssize_t size = pread(pagemap.get(), entries.data(), entries.size_bytes(),
                               static_cast<off_t>(page * sizeof(uint64_t)));
    return entries.first(size > 0 ? static_cast<size_t>(size) / sizeof(uint64_t) : 0);
}

}  // namespace

size_t read_frames(const Fd& pagemap, uint64_t address, std::span<uint64_t> frames) {
    frames = read_entries(pagemap, address, frames);
    for (uint64_t& entry : frames)
        entry = (entry & present_bit) != 0 ? entry & frame_bits : 0;
    return frames.size();
}

size_t bytes_in_memory(const Fd& pagemap, uint64_t address, size_t size) {
    const auto page_size = static_cast<uint64_t>(getpagesize());
    const uint64_t skipped = address % page_size;
    std::vector<uint64_t> entries((skipped + size + page_size - 1) / page_size);
    uint64_t present = 0;
    for (const uint64_t entry : read_entries(pagemap, address, entries)) {
        if ((entry & present_bit) == 0)
            break;
        present += page_size;
    }
    return present > skipped ? std::min<uint64_t>(present - skipped, size) : 0;
}

bool pagemap_shows_frames() {
    // It has just been written, so its page is present.
    uint64_t frame = 0;
    read_frames(Fd(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)),
                reinterpret_cast<uintptr_t>(&frame), {&frame, 1});
    return frame != 0;
}

}  // namespace perfx
