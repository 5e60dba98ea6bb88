// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "output/views/stat_report.h"

namespace perfx {

// The table of `stat --baseline`, which follows the counts in text. It is empty without a baseline.
std::string format_changes(const StatReport& report, std::string_view thousands);

}  // namespace perfx
