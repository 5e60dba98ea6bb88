// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/memory/access_summary.h"
#include "table/table.h"

namespace perfx {

Table summary_table(const AccessSummary& summary);

// For a table beside it: cuts long names, and hides the columns that say nothing.
void make_narrow(Table& table);

}  // namespace perfx
