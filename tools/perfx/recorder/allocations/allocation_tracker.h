// SPDX-License-Identifier: GPL-2.0
// The recorder's side of --allocations: it gives each sample the object that lived at its address.
//
//   the workload --> its threads' logs ---------------------+
//   (preload/)       (shared_logs.h, thread_log.h)          +--> LogPlayer --> spans and stacks
//   the rings --> the refine stage --> samples, forks, execs +    (its own thread)
//
// The logs are played only up to the time for which all samples have come, so each sample meets the
// tables as they were at its moment. Thus no object is remembered after its release, and the
// recording gets only those that were sampled (perfdata/allocation_records.h).
//
// To learn that time, the recorder ends each round with a mark. The mark passes through the refine
// stage with the samples, and is taken out again here.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "perfdata/record_maker.h"

namespace perfx {

class AllocationTracker {
public:
    struct Sources {
        // As the recording describes them.
        std::vector<RecordedEvent> events;
        // A PMU's interrupt comes some time after the access.
        bool has_skid = false;
        // It is given if the samples have no clock, and the kernel says how they follow the
        // counter.
        std::optional<CounterScale> scale;
        int workload = 0;
    };

    // `clock` is that of the samples. It is nothing only for an SPE trace.
    AllocationTracker(std::optional<clockid_t> clock, const std::string& command);
    ~AllocationTracker();

    // What to put first in the command's LD_PRELOAD. It is empty if the command would not load it.
    std::string preload() const;

    // Call this before the command starts.
    void start(Sources sources);
    // The longer the rings are left alone, the more of the logs must be kept.
    std::chrono::nanoseconds longest_pause() const { return longest_pause_; }
    // Call these two around each emptying of the rings.
    void begin_round();
    void end_round(std::string& round);
    // Reads the refined records that have been appended since the last call, and appends its own.
    void exchange(std::string& records);
    // This is exchange() for records that will then be emptied.
    void before_writing(std::string& records);
    // This is exchange() for the last records. It waits until all are done.
    void finish(std::string& records);

    // What the user should know, since the last call.
    std::vector<Error> take_warnings();

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
    const std::chrono::nanoseconds longest_pause_;
    size_t seen_ = 0;
};

}  // namespace perfx
