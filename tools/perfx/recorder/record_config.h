// SPDX-License-Identifier: GPL-2.0
// What to record, how, and where to. `record`, `mem record` and `c2c record` each fill one in.
#pragma once

#include <chrono>

#include "live/events/sampling.h"
#include "live/irq/handler_choice.h"

namespace perfx {

struct RecordConfig : TargetRequest {
    // A stretch of time to sample in, since the start. The last may never end.
    struct Window {
        std::chrono::milliseconds from;
        std::optional<std::chrono::milliseconds> until;
    };
    // When to end one file and begin the next.
    struct Switching {
        bool at_signal = false;
        std::optional<std::chrono::milliseconds> time = {};
        std::optional<uint64_t> size = {};
    };
    enum class Binaries { sampled, all, none };
    enum class Costs { if_possible, required, declined };

    bool samples(uint64_t field) const { return (sampling.fields & field) != 0; }
    // Whether sampling is turned on and off while the target runs.
    bool is_gated() const { return !windows.empty() || !control.empty(); }

    // The events are not yet set for sampling.
    EventList list;
    HandlerRequest irqs;
    // Keep only the samples of the handlers' calls that take this many nanoseconds. 0 keeps all.
    uint64_t slower_than = 0;
    SamplingOptions sampling;
    size_t ring_pages = 0;
    size_t trace_pages = 0;
    bool per_thread = false;
    bool tracks_allocations = false;
    // Empty means all the time.
    std::vector<Window> windows;
    // The value of --control, or empty.
    std::string control;
    bool starts_disabled = false;
    // 0 is none.
    int realtime_priority = 0;

    Costs costs = Costs::if_possible;
    // As a part of 1.
    std::optional<double> max_cost;

    std::string output = "perf.data";
    // 0 is none.
    int compression = 0;
    std::optional<uint64_t> max_size;
    std::optional<Switching> switching;
    std::optional<size_t> most_files;
    bool stamps_names = false;
    Binaries binaries = Binaries::sampled;
    bool copies_binaries = true;
    // The files are kept in memory and read at once, as by `top`. Only the binaries that the reader
    // could not reach are then copied.
    bool is_read_live = false;

    // What the user should know about how the options were taken.
    std::vector<std::string> notes;
    bool quiet = false;
    bool verbose = false;
    bool dry_run = false;
};

}  // namespace perfx
