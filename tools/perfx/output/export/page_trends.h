// SPDX-License-Identifier: GPL-2.0
// Which rows of a comparison a page marks as better or worse.
#pragma once

#include "table/json.h"
#include "table/table.h"

namespace perfx {

// Returns a column for web/table.js, or nothing if the table compares nothing. The block starts
// with the table's first row.
std::optional<Json> trend_column(const Table& table, const RowBlock& block);

}  // namespace perfx
