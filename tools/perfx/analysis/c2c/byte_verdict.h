// SPDX-License-Identifier: GPL-2.0
// The verdict on a line whose accesses have widths: sharing is true where their bytes overlap.
#pragma once

#include "analysis/c2c/line_details.h"

namespace perfx {

// Whether a watchpoint's bytes are known to be one datum, by its offset and its width.
using IsOneDatum = std::function<bool(const LineAccess&)>;

// The line must have its names. `is_one_datum` is empty unless the accesses are watchpoints'.
LineVerdict judge_by_bytes(const DetailedLine& line, const IsOneDatum& is_one_datum);

}  // namespace perfx
