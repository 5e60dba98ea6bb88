// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "cmd/stat_options.h"
#include "sys/counters.h"
#include "sys/signals.h"
#include "sys/workload.h"

namespace perfx {

// How one stretch of counting went.
struct StatRun {
    // Every counter was enabled for at least this long.
    std::chrono::nanoseconds elapsed{};
    std::optional<WorkloadEnd> workload;
    // The signal by which the user stopped it, or 0.
    int stopped_by = 0;
    // --timeout or --interval-count ended it.
    bool timed_out = false;
};

// Counts until the workload or the watched tasks end, a signal comes, or the time is up.
// `workload` may be null. `on_interval` gets the time since counting began.
StatRun run_counters(const StatOptions& options, Counters& counters, Workload* workload,
                     Signals& signals,
                     const std::function<void(std::chrono::nanoseconds)>& on_interval);

}  // namespace perfx
