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
};

// The table has `samples` and `period` for programs, even where the text does not. An empty
// `profile` gives the columns alone. The unit is that of the weights, if they have one.
Table report_table(EventProfile profile, const Query& query, const ReportLayout& layout,
                   std::string_view weight_unit = {});

}  // namespace perfx
