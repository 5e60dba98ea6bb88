// SPDX-License-Identifier: GPL-2.0
// Contended cache lines on a page.
#pragma once

#include "output/export/page.h"
#include "output/views/c2c_tables.h"

namespace perfx {

// The totals, the table of lines, and for each line its byte map and its tables.
Views contention_views(const ContentionReport& report, DataNamer& namer, KernelMask& mask,
                       ContentionStyle style);

}  // namespace perfx
