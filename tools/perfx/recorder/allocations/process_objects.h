// SPDX-License-Identifier: GPL-2.0
// Plays the logs of one process in order of time, and says what an address held at a sample.
//
// The windows that end before the sample have been applied to the tables. Any event of a window
// that holds the sample's time may have happened or not. So the candidates are the objects in the
// tables, and those that such windows allocate. A program uses only objects that live, so a single
// candidate is the answer. With several, the answer says so.
#pragma once

#include <optional>

#include "recorder/allocations/live_heap.h"
#include "recorder/allocations/live_mappings.h"
#include "recorder/allocations/thread_log.h"

namespace perfx {

class ProcessObjects {
public:
    // The log must outlive this.
    void add_log(ThreadLog& log) { logs_.push_back(&log); }

    // Applies the windows that end before `ticks`. All that start before then must have been read.
    void advance(uint64_t ticks);
    // Returns the objects of a child that was forked at the time of the last advance().
    std::unique_ptr<ProcessObjects> fork();

    // Returns what the address held at some time from `from` to `until`, or nothing if it was in no
    // object. The span has no process or times, and its stack is an index in the StackTable.
    std::optional<AllocationSpan> find(uint64_t address, uint64_t from, uint64_t until);

    void mark_stacks(std::vector<bool>& is_used) const;

private:
    void apply(const LogWindow& window, uint32_t log, const LogEvent* end_of_batch);
    // Returns when the other logs' windows of that time have all ended.
    uint64_t end_of_overlaps(const EventPlace& place) const;
    void look_ahead(uint64_t address, uint64_t until);
    std::optional<AllocationSpan> find_settled(uint64_t address, uint64_t ticks) const;

    std::vector<ThreadLog*> logs_;
    LiveHeap heap_;
    LiveMappings mappings_;
    uint64_t applied_until_ = 0;

    // These are reused from call to call.
    std::vector<std::pair<uint64_t, uint32_t>> queue_;
    std::vector<LiveObject> candidates_;
    std::vector<uint64_t> released_;
};

}  // namespace perfx
