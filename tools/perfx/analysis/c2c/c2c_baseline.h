// SPDX-License-Identifier: GPL-2.0
// Compares the contention in two runs.
#pragma once

#include "analysis/c2c/line_details.h"
#include "analysis/query/common_view.h"
#include "table/table.h"

namespace perfx {

// One table of the hits in two runs, by variable, or where there is none by mapping and offset.
// Padding moves fields to other lines, so lines themselves cannot be paired. Each report must
// have all its lines, and come from the view's selection. What else is left out is added to the
// view. `lacks_types` says that the baseline goes without a type that the user gave.
// Both reports must have the same evidence. Time is in millions `for_people`, as in milliseconds.
Table compare_contention(Both<const ContentionReport*> reports, CommonView& view,
                         double percent_limit, bool lacks_types, bool for_people);

}  // namespace perfx
