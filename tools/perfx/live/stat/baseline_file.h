// SPDX-License-Identifier: GPL-2.0
// Reads back what `stat -I -j` wrote.
//
// The file is often a capture of stderr, so every line that is not a count is passed over: notes,
// histograms, costs and whatever the workload printed. A count that is damaged is an error, since a
// gate would otherwise stop watching its row. Of appended results, the last to have a row gives it.
#pragma once

#include <string_view>

#include "live/stat/call_figure.h"

namespace perfx {

struct StatBaseline {
    std::string path;
    // At least one of them has a figure per call.
    std::vector<CallFigure> rows;
};

// These throw an Error that says why the file cannot serve as a baseline.
StatBaseline read_stat_baseline(const std::string& path);
StatBaseline parse_stat_baseline(const std::string& path, std::string_view text);

}  // namespace perfx
