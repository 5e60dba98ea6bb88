// SPDX-License-Identifier: GPL-2.0
// The tables of `report --hierarchy` and `--group`, which are made from plain ones. Each leaves out
// the rows under `percent_limit`.
#pragma once

#include "table/table.h"

namespace perfx {

// Has a row for each value of the first key, beneath that one for each value of the next, and so
// on.
Table hierarchy_table(const Table& flat, double percent_limit);

// Has each figure once for each of the tables, which have the same columns. The rows are in the
// order of the first, and those that it lacks follow.
Table group_table(const std::vector<Table>& events, double percent_limit);

}  // namespace perfx
