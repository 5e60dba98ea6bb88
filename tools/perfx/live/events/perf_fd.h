// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <vector>

#include "base/file.h"
#include "model/event.h"

namespace perfx {

// What reading an event gives, if it was opened with `group_read_format`.
struct GroupReading {
    uint64_t enabled = 0;
    uint64_t running = 0;
    // Empty if the event is pinned and lost its counter.
    std::vector<uint64_t> values;
};

inline constexpr uint64_t group_read_format =
    PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

// No descriptor, with errno set, on failure. An extended type works whether or not the driver
// takes one.
Fd perf_open(Attr attr, int pid, int cpu, int leader, unsigned long flags);

// Enable, disable or reset the event, or with PERF_IOC_FLAG_GROUP its whole group.
void perf_control(const Fd& event, unsigned long request, unsigned long flags = 0);

// Enables the events, with all the copies that running threads have inherited of them.
void perf_enable_all(const std::vector<const Fd*>& events, bool are_inherited);

uint64_t perf_id_of(const Fd& event);

// For a clock, nanoseconds. For another event, what it was opened with: a period or a frequency.
void perf_set_period(const Fd& event, uint64_t value);

GroupReading read_group(const Fd& event, size_t max_members);

// It needs a counter, where the others are the kernel's own doing.
bool is_on_a_pmu(const Attr& attr);

}  // namespace perfx
