// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <vector>

#include "live/stat/stat_rows.h"

namespace perfx {

// Gives each row the ratio that perf shows beside it, where the other rows allow.
void add_metrics(std::vector<StatRow>& rows, const std::vector<Event>& events, double elapsed_ns);

}  // namespace perfx
