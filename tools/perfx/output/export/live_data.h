// SPDX-License-Identifier: GPL-2.0
// One interval of a top-like command, for scripts. `rows` says which rows, and in what order.
#pragma once

#include "screen/live_table.h"

namespace perfx {

// The whole interval is one line.
std::string live_table_json(const LiveTable& live, const std::vector<size_t>& rows);
std::string live_table_csv(const LiveTable& live, const std::vector<size_t>& rows,
                           bool with_heading);

}  // namespace perfx
