// SPDX-License-Identifier: GPL-2.0
// What a reader must know to judge a report of contention, or the lack of one.
#pragma once

#include "analysis/c2c/line_details.h"
#include "model/advice.h"

namespace perfx {

// For a report that has no contended line.
Advice why_nothing_ranks(const ContentionReport& report, const Selection& selection);

// For one that has. `percent_limit` is nothing if no lines were asked for.
std::vector<std::string> contention_notes(const ContentionReport& report,
                                          const Selection& selection,
                                          std::optional<double> percent_limit);

// With no hits to go by.
const HitMeasure& usual_measure(const Recording& recording);

}  // namespace perfx
