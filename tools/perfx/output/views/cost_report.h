// SPDX-License-Identifier: GPL-2.0
// What measuring cost, in words and as tables.
#pragma once

#include "analysis/session/throttling.h"
#include "model/cost.h"
#include "output/views/document.h"
#include "output/views/stat_report.h"

namespace perfx {

// As in "1.9% of CPU time (1.4% measured, 0.5% estimated)".
std::string cost_in_words(const Cost& cost);

// As a part of 1, with the tool's own time.
double share_of(const CostTotals& totals);

// The tables by kind, CPU and time. A recording that perfx did not finish in a file has no `cost`.
Document cost_document(const std::optional<Cost>& cost, const Losses& losses,
                       const Throttling& throttling);

// What follows the counts of `stat --cost`.
std::string format_cost(const Cost& cost, const StatFormat& format);

}  // namespace perfx
