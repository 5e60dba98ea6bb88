// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstddef>
#include <functional>
#include <linux/perf_event.h>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"
#include "perfdata/record_maker.h"

namespace perfx {

// The memory that the kernel shares for a ring or a trace. The positions only ever grow.
struct RingView {
    __u64* head;
    __u64* tail;
    std::string_view data;
    // With no more room than this, something may not have fitted.
    size_t least_room;
};

// An event's ring buffer.
class Ring {
public:
    // `pages` is a power of two. Throws if that much memory may not be locked.
    Ring(const Fd& event, size_t pages);
    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;
    ~Ring();

    // Passes each waiting record's type and body, and gives its room back to the kernel.
    void drain(const std::function<void(uint32_t type, Bytes body)>& on_record);

    // The same, by appending them all to `records`.
    void take(std::string& records);

    // Whether it has ever had so little room that a record may not have fitted.
    bool has_been_full() const { return has_been_full_; }

    // In bytes.
    size_t size() const { return data_.size(); }
    // For a reader that does its own draining.
    RingView view();

    perf_event_mmap_page& control() { return *control_; }
    // Nothing if the records' clock does not follow the hardware's counter.
    std::optional<CounterScale> counter_scale() const;

private:
    void release_up_to(uint64_t tail);

    bool has_been_full_ = false;
    perf_event_mmap_page* control_;
    size_t mapped_size_;
    Bytes data_;
    // Holds a record that wraps around the end.
    std::vector<std::byte> joined_;
};

// Calls `map` with `chosen` pages. If that is 0, tries `wanted`, and fewer while `map` throws.
void map_as_allowed(size_t chosen, size_t wanted, const std::function<void(size_t pages)>& map);

}  // namespace perfx
