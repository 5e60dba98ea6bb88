// SPDX-License-Identifier: GPL-2.0
// The histogram of a handler's calls, for `stat --histogram` and an opened row of `irqtop`.
#pragma once

#include "live/irq/handler_rows.h"
#include "output/views/stat_report.h"
#include "table/json.h"

namespace perfx {

// A line for each bucket from the first that has calls to the last.
std::vector<std::string> histogram_lines(const Histogram& histogram, bool is_time);
// The buckets that have calls, as an array.
Json histogram_json(const Histogram& histogram);

// The handler's own, or else its source's.
std::string handler_name(int source, const std::string& name);
inline std::string name_of(const HandlerRow& row) {
    return handler_name(row.source, row.name);
}

std::string format_histograms(const std::vector<HandlerRow>& rows, const std::vector<Event>& events,
                              const StatFormat& format);

}  // namespace perfx
