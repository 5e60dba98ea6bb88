// SPDX-License-Identifier: GPL-2.0
// Pass 2 of a report: samples become integer keys, and are added up under those.
#pragma once

#include "analysis/query.h"
#include "base/key_table.h"

namespace perfx {

// Page faults and watchpoints have only addresses, whatever fields were asked for.
inline bool has_latencies(const RecordedEvent& event) {
    return event.attr.type != PERF_TYPE_SOFTWARE && event.attr.type != PERF_TYPE_BREAKPOINT;
}

struct EventTotals {
    // What the selection counts as 100%.
    uint64_t samples = 0;
    uint64_t period = 0;
    // Of those, what the rest of the selection picks.
    uint64_t picked_samples = 0;
    uint64_t picked_period = 0;
    // Of those, what has no symbol, if symbols were looked up.
    uint64_t unresolved_samples = 0;
};

// Beside the event's index in a key: the sample counts only toward its callers.
inline constexpr uint64_t only_callers_flag = uint64_t{1} << 32;

struct Counts {
    // A key is the event's index, each sort key's words, and then the numbers of the call
    // chain's frames, innermost first. A value is the first `sum_count` of a row's sums.
    KeyTable table;
    size_t sum_count;
    // Numbers depend on which thread came first, so nothing may be ordered by them.
    std::vector<Place> frames;
    std::vector<bool> frame_is_picked;
    std::vector<std::string> texts;
    // By the event's index.
    std::vector<EventTotals> totals;
    Losses losses;
};

Counts count_samples(const Session& session, const Query& query);

}  // namespace perfx
