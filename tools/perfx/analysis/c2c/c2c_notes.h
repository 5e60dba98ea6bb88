// SPDX-License-Identifier: GPL-2.0
// What a reader must know to judge a report of contention, or the lack of one.
#pragma once

#include "analysis/c2c/line_details.h"
#include "model/advice.h"

namespace perfx {

// From this share of the time on, samples with no address are worth a note.
inline constexpr double notable_unresolved_percent = 10;
inline constexpr std::string_view time_is_no_latency =
    "Time is what was spent at a line's accesses while it was contended. It is no latency.";

// Returns nothing if the report has a contended line, or if having none is a result in itself,
// which contention_notes() then states.
std::optional<Advice> why_nothing_ranks(const ContentionReport& report, const Selection& selection);

// For any other report. `percent_limit` is nothing if no lines were asked for.
std::vector<std::string> contention_notes(const ContentionReport& report,
                                          const Selection& selection,
                                          std::optional<double> percent_limit);

// With no hits to go by.
const HitMeasure& usual_measure(const Recording& recording);

}  // namespace perfx
