// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "live/events/ring.h"

namespace perfx {

// An event's AUX area, into which the hardware writes its trace.
class TraceRing {
public:
    // `ring` is the event's, and outlives this. Throws if `pages` may not be locked.
    TraceRing(const Fd& event, Ring& ring, size_t pages);
    TraceRing(const TraceRing&) = delete;
    TraceRing& operator=(const TraceRing&) = delete;
    ~TraceRing();

    RingView view();

private:
    perf_event_mmap_page& control_;
    char* data_;
    size_t size_;
};

}  // namespace perfx
