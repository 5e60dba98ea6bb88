// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/call_histogram.h"

namespace perfx {

// From a softirq's raise to its call, in nanoseconds.
struct Waits {
    uint64_t count = 0;
    uint64_t total = 0;
    uint64_t max = 0;
};

// What a count of handlers holds that is not theirs.
struct NotOwn {
    // The measuring's, and by how much that is uncertain.
    uint64_t fixed = 0;
    uint64_t fixed_error = 0;
    // Of a clock: the time for which a hypervisor stopped the CPU, as far as that is known.
    uint64_t stolen = 0;

    uint64_t total() const { return fixed + stolen; }
    NotOwn& operator+=(const NotOwn& other) {
        *this = {fixed + other.fixed, fixed_error + other.fixed_error, stolen + other.stolen};
        return *this;
    }
    NotOwn& operator-=(const NotOwn& earlier) {
        *this = {fixed - std::min(fixed, earlier.fixed),
                 fixed_error - std::min(fixed_error, earlier.fixed_error),
                 stolen - std::min(stolen, earlier.stolen)};
        return *this;
    }
};

// Whether a call's own count is lost in the uncertainty of the measuring's part.
inline bool is_too_short(double own, double fixed_error) {
    return fixed_error > 0 && own <= 2 * fixed_error;
}

// One call of a handler.
struct HandlerCall {
    int source = 0;
    std::string name = {};
    int cpu = 0;
    // On CLOCK_MONOTONIC. What interrupted or preempted the call lies between them too.
    uint64_t start = 0;
    uint64_t end = 0;
    // The handler's own time in nanoseconds, with `stolen`.
    uint64_t duration = 0;
    // Nothing if the method cannot tell.
    std::optional<uint64_t> stolen = {};
    // The task that it interrupted, or that ran it.
    int pid = 0;
    int tid = 0;
    std::string comm = {};
    // By event, for those that saw all of it.
    std::map<size_t, uint64_t> counts = {};
};

// How many of its slowest calls each handler keeps.
inline constexpr size_t slowest_calls_kept = 5;

// One event's totals for one handler on one CPU. The extremes are since the last reading.
struct HandlerCount {
    size_t event = 0;
    // -1 if it is not known.
    int cpu = -1;
    int source = 0;
    // Tells apart the handlers of one source that have the same name.
    uint32_t instance = 0;
    std::string name = {};

    uint64_t calls = 0;
    // Those of `calls` that the value, the histogram and the slowest do not cover.
    uint64_t missed = 0;
    // Those that came after another handler of the same interrupt.
    uint64_t followers = 0;
    // Those whose result is known, and those of them that did not return IRQ_NONE.
    uint64_t answered = 0;
    uint64_t claimed = 0;
    // As it was read, with `not_own`.
    uint64_t value = 0;
    NotOwn not_own = {};
    // Of the handler's own counts.
    Histogram histogram = {};
    Waits waits = {};
    // Of the clock, since the start.
    std::vector<HandlerCall> slowest = {};
    // It is of all that a handler's thread did, and its calls are the times that it ran.
    bool is_whole_thread = false;
};

// What one handler took of one task.
struct TaskLoss {
    uint64_t calls = 0;
    uint64_t time = 0;
    // This also tells the task and the handler.
    HandlerCall longest = {};
};

// The single calls of one interval.
struct CallNews {
    // Those that were as slow as was asked for, in order of time.
    std::vector<HandlerCall> slow = {};
    std::vector<TaskLoss> tasks = {};
    // The calls that are missing from those two, as a buffer was full.
    uint64_t lost = 0;
};

}  // namespace perfx
