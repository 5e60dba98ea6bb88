// SPDX-License-Identifier: GPL-2.0
// The kernel's description of an event, with every field that perfx knows.
#pragma once

#include <linux/perf_event.h>

namespace perfx {

#ifdef PERF_ATTR_SIZE_VER8
using Attr = perf_event_attr;
#else
// The headers of Linux 6.2 and older stop before this field.
struct Attr : perf_event_attr {
    __u64 config3;
};
#endif

// A clock's periods are nanoseconds.
inline bool is_clock(const Attr& attr) {
    return attr.type == PERF_TYPE_SOFTWARE &&
           (attr.config == PERF_COUNT_SW_CPU_CLOCK || attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

}  // namespace perfx
