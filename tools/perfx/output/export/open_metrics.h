// SPDX-License-Identifier: GPL-2.0
// Live tables as OpenMetrics, in the part of it that Prometheus's older text format shares.
#pragma once

#include <map>

#include "screen/live_table.h"

namespace perfx {

class OpenMetrics {
public:
    // One whole exposition. Its totals are over all the intervals so far.
    std::string add(const LiveTable& live, const std::vector<size_t>& rows);

private:
    // By name, and by labels. A row that is idle for an interval keeps its series.
    std::map<std::string, std::map<std::string, double>> totals_;
};

}  // namespace perfx
