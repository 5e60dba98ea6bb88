// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/query/profile.h"

namespace perfx {

struct ReportLayout {
    // The columns of the text, in order. Each key is also among the query's.
    std::vector<Term> fields;
    bool fields_were_chosen = false;
    // The sort keys as they were given.
    std::string sort_order;
    // Each key is a level below the one before it.
    bool is_hierarchy = false;
    // The events of a group stand side by side.
    bool joins_events = false;
    // With either of those, the query has no limit, and this one is for the finished rows.
    double percent_limit = 0;
};

// The table has `samples` and `period` for programs, even where the text does not. An empty
// `profile` gives the columns alone. The unit is that of the weights, if they have one.
Table report_table(EventProfile profile, const Query& query, const ReportLayout& layout,
                   std::string_view weight_unit = {});
// All of a profile's tables. The recording tells their events' groups and units.
std::vector<Table> report_tables(Profile profile, const Query& query, const ReportLayout& layout,
                                 const Recording& recording);

// The counts of `record -s`.
Table thread_count_table(const Session& session);

}  // namespace perfx
