// SPDX-License-Identifier: GPL-2.0
#include "live/events/trace_ring.h"

#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

namespace perfx {

TraceRing::TraceRing(const Fd& event, Ring& ring, size_t pages)
    : control_(ring.control()), size_(pages * static_cast<size_t>(getpagesize())) {
    control_.aux_offset = control_.data_offset + control_.data_size;
    control_.aux_size = size_;
    // The kernel takes a mapping that we cannot write for one that it may overwrite.
    void* base = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(),
                      static_cast<off_t>(control_.aux_offset));
    if (base == MAP_FAILED)
        throw Error(
            fmt::format("cannot map a trace buffer of {} pages: {}", pages,
                        errno == EPERM ? "that is more than may be locked" : strerror(errno)),
            "lower the second number of --mmap-pages, or raise the sysctl "
            "kernel.perf_event_mlock_kb");
    data_ = static_cast<char*>(base);
}

TraceRing::~TraceRing() {
    munmap(data_, size_);
}

RingView TraceRing::view() {
    // The hardware stops at a page's boundary, a record or more short of it.
    const size_t least_room = std::min(2 * static_cast<size_t>(getpagesize()), size_ / 4) - 1;
    return {&control_.aux_head, &control_.aux_tail, {data_, size_}, least_room};
}

}  // namespace perfx
