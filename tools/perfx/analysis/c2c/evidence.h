// SPDX-License-Identifier: GPL-2.0
// What shows contention in a recording.
#pragma once

#include "analysis/memory/access_counts.h"
#include "perfdata/recording.h"
#include "perfdata/sample.h"

namespace perfx {

enum class LineEvidence {
    // The hardware says which loads got their data from another core.
    data_sources,
    // These two are timed accesses (timed_access.h), weighed in nanoseconds or in cycles.
    clock,
    cycles,
    watchpoints,
};

LineEvidence evidence_in(const Recording& recording);
// As in "recordings of watchpoints".
std::string_view name_of(LineEvidence evidence);

constexpr bool is_timed(LineEvidence evidence) {
    return evidence == LineEvidence::clock || evidence == LineEvidence::cycles;
}

// Beside a PMU's samples, those that pass 2 has made of a clock's registers count as no accesses.
inline uint64_t recorded_source_of(const Sample& sample) {
    return sample.event->added_fields == 0 ? sample.data_src : Sample::unknown_data_src;
}

bool is_watchpoint(const RecordedEvent& event);

// Without data sources, a hit is a sample in a stretch of time in which its line was contended.
inline constexpr HitMeasure time_measure = {"time", "Samples", "samples under contention",
                                            tally::bit(tally::overlapping)};
inline constexpr HitMeasure watchpoint_measure = {"watchpoints", "Hits", "hits under contention",
                                                  tally::bit(tally::overlapping)};

// People are shown a timed recording's weights in millions.
inline constexpr double shown_time_scale = 1e-6;
// "ms" or "Mcycles".
std::string_view shown_time_unit(LineEvidence evidence);
// As in "12.5 ms".
std::string time_text(uint64_t weight, LineEvidence evidence);

}  // namespace perfx
