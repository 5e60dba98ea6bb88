// SPDX-License-Identifier: GPL-2.0
#include "live/events/ring.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

namespace perfx {

Ring::Ring(const Fd& event, size_t pages) {
    const auto page_size = static_cast<size_t>(getpagesize());
    mapped_size_ = (pages + 1) * page_size;
    void* base = mmap(nullptr, mapped_size_, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
    if (base == MAP_FAILED)
        throw Error(
            fmt::format("cannot map a buffer of {} pages: {}", pages,
                        errno == EPERM ? "that is more than may be locked" : strerror(errno)),
            "lower --mmap-pages, or raise the sysctl kernel.perf_event_mlock_kb");
    control_ = static_cast<perf_event_mmap_page*>(base);
    data_ = Bytes(static_cast<const std::byte*>(base) + page_size, pages * page_size);
}

Ring::~Ring() {
    munmap(control_, mapped_size_);
}

RingView Ring::view() {
    return {&control_->data_head, &control_->data_tail, text_of(data_),
            std::min(max_record_size, data_.size() / 2)};
}

void Ring::release_up_to(uint64_t tail) {
    // The ring is at its fullest now, as the kernel has gone on writing.
    const uint64_t used =
        std::atomic_ref(control_->data_head).load(std::memory_order_relaxed) - control_->data_tail;
    has_been_full_ |= used + view().least_room >= data_.size();
    std::atomic_ref(control_->data_tail).store(tail, std::memory_order_release);
}

void Ring::drain(const std::function<void(uint32_t type, Bytes body)>& on_record) {
    const uint64_t head = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
    for (uint64_t tail = control_->data_tail; tail != head;) {
        // Records are aligned to the header's size, so a header never wraps.
        Bytes record = data_.subspan(tail % data_.size());
        const auto header = ByteReader(record).read<perf_event_header>();
        if (header.size < sizeof(header) || header.size > head - tail)
            throw Error("the kernel's ring buffer holds a record of impossible size");
        if (header.size > record.size()) {
            const Bytes rest = data_.first(header.size - record.size());
            joined_.assign(record.begin(), record.end());
            joined_.insert(joined_.end(), rest.begin(), rest.end());
            record = joined_;
        }
        on_record(header.type, record.first(header.size).subspan(sizeof(header)));
        tail += header.size;
        release_up_to(tail);
    }
}

void Ring::take(std::string& records) {
    const uint64_t head = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
    const uint64_t tail = control_->data_tail, size = head - tail;
    if (size == 0)
        return;
    const std::string_view first = text_of(data_).substr(tail % data_.size(), size);
    records.append(first).append(text_of(data_).substr(0, size - first.size()));
    release_up_to(head);
}

std::optional<CounterScale> Ring::counter_scale() const {
    const volatile perf_event_mmap_page& page = *control_;
    // The lock is odd during an update, and differs after one.
    for (;;) {
        const uint32_t lock = std::atomic_ref(control_->lock).load(std::memory_order_acquire);
        const CounterScale scale = {page.time_shift, page.time_mult,
                                    page.time_zero,  page.time_cycles,
                                    page.time_mask,  page.cap_user_time_short != 0};
        const bool is_given = page.cap_user_time_zero != 0;
        std::atomic_thread_fence(std::memory_order_acquire);
        if (lock % 2 == 0 && lock == page.lock)
            return is_given ? std::optional(scale) : std::nullopt;
    }
}

void map_as_allowed(size_t chosen, size_t wanted, const std::function<void(size_t pages)>& map) {
    const size_t fewest_pages = std::max((32 << 10) / getpagesize(), 1);
    for (size_t pages = chosen > 0 ? chosen : wanted;; pages /= 2) {
        try {
            map(pages);
            return;
        } catch (const Error&) {
            if (chosen > 0 || pages <= fewest_pages)
                throw;
        }
    }
}

}  // namespace perfx
