// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <array>

#include "live/events/ring.h"

namespace perfx {

// An event's AUX area, into which the hardware writes its trace.
class TraceRing {
public:
    // What the kernel has published and we have not released. It may wrap around the end.
    struct Unread {
        // In the whole trace.
        uint64_t offset;
        std::array<std::string_view, 2> parts;
        bool is_nearly_all;

        size_t size() const { return parts[0].size() + parts[1].size(); }
    };

    // `ring` is the event's, and outlives this. Throws if `pages` may not be locked.
    TraceRing(const Fd& event, Ring& ring, size_t pages);
    TraceRing(const TraceRing&) = delete;
    TraceRing& operator=(const TraceRing&) = delete;
    ~TraceRing();

    Unread unread() const;
    // Gives its room back to the hardware.
    void release(const Unread& read);

private:
    perf_event_mmap_page& control_;
    char* data_;
    size_t size_;
};

}  // namespace perfx
