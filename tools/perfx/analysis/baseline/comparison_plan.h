// SPDX-License-Identifier: GPL-2.0
// Turns a report's query into one for each of two recordings, so that their rows can be compared.
#pragma once

#include "analysis/baseline/baseline.h"
#include "analysis/query/query.h"

namespace perfx {

struct ComparisonPlan {
    CommonView view;
    // They have the same keys and figures.
    Both<Query> queries;
    Comparison how;
};

// `wants_callers` is whether either recording alone would be reported with --children. This throws
// if the query has a key or a figure that cannot be compared.
ComparisonPlan plan_comparison(Both<const Session*> sessions, Query query, bool wants_callers);

}  // namespace perfx
