// SPDX-License-Identifier: GPL-2.0
// The loop in which `stat` and `record` wait.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "live/counting/counters.h"
#include "live/host/signals.h"
#include "live/host/workload.h"

namespace perfx {

struct Timing {
    std::optional<std::chrono::milliseconds> interval;
    std::optional<size_t> interval_count;
    std::optional<std::chrono::milliseconds> delay;
    std::optional<std::chrono::milliseconds> timeout;
};

// How one stretch of measuring went.
struct Run {
    // Every counter was enabled for at least this long.
    std::chrono::nanoseconds elapsed{};
    std::optional<WorkloadEnd> workload;
    // The signal by which the user stopped it, or 0.
    int stopped_by = 0;
    // We ended it: the time was up, or the measurement was full.
    bool timed_out = false;

    // The workload's own, unless the signal that killed it was ours.
    int exit_status() const {
        return workload && !(timed_out && workload->signal != 0) ? workload->status : 0;
    }
    // A signal that neither we nor the user sent.
    bool workload_was_killed() const {
        return workload && workload->signal != 0 && stopped_by == 0 && !timed_out;
    }
    // So that a shell's loop stops too, unless the workload took the signal and lived.
    void die_if_interrupted() const {
        if (stopped_by != 0 && (!workload || workload->signal != 0))
            Signals::die_by(stopped_by);
    }
};

// Measures until the workload or the watched tasks end, a signal comes, or the time is up.
// `workload` may be null. `on_interval` gets the time since measuring began.
Run run_measured(const TargetRequest& target, const Timing& timing, Measurement& measurement,
                 Workload* workload, Signals& signals,
                 const std::function<void(std::chrono::nanoseconds)>& on_interval);

}  // namespace perfx
