// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/c2c/line_details.h"
#include "table/table.h"

namespace perfx {

// One table of the hits in two runs, by variable, or where there is none by mapping and offset.
// Padding moves fields to other lines, so lines themselves cannot be paired. Each report must
// have all its lines.
Table compare_contention(const ContentionReport& baseline, const ContentionReport& current,
                         double percent_limit);

}  // namespace perfx
