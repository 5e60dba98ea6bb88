// SPDX-License-Identifier: GPL-2.0
// Tables on a page.
#pragma once

#include "output/export/page.h"
#include "table/table.h"

namespace perfx {

inline constexpr size_t most_page_rows = 2000;

// Its first rows, and a count of the others.
Json table_view(const Table& table, KernelMask& mask, size_t most_rows = most_page_rows);

// One at a time, starting with that of the event `first`.
Json tables_view(const std::vector<Table>& tables, KernelMask& mask, std::string_view first);

}  // namespace perfx
