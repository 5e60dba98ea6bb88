// SPDX-License-Identifier: GPL-2.0
#include "live/events/trace_ring.h"

#include <atomic>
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

TraceRing::Unread TraceRing::unread() const {
    const uint64_t head = std::atomic_ref(control_.aux_head).load(std::memory_order_acquire);
    const uint64_t tail = control_.aux_tail, size = head - tail;
    if (size > size_)
        throw Error("the kernel's trace buffer claims to hold more than its size");
    const std::string_view all(data_, size_), first = all.substr(tail % size_, size);
    // The hardware stops at a page's boundary, a record or more short of it.
    const size_t least_room = std::min(2 * static_cast<size_t>(getpagesize()), size_ / 4);
    return {tail, {first, all.substr(0, size - first.size())}, size_ - size < least_room};
}

void TraceRing::release(const Unread& read) {
    std::atomic_ref(control_.aux_tail).store(read.offset + read.size(), std::memory_order_release);
}

}  // namespace perfx
