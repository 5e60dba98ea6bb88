// SPDX-License-Identifier: GPL-2.0
// The patched kernel's own figures for what an event costs.
#pragma once

#include <linux/perf_overhead.h>
#include <vector>

#include "base/file.h"

namespace perfx {

// False if this kernel cannot account for it.
bool ask_for_overhead(const Fd& event);

// Since it was asked for, for each CPU that has any.
std::vector<perf_overhead_row> read_overhead(const Fd& event);

}  // namespace perfx
