// SPDX-License-Identifier: GPL-2.0
// `script --format json` and `csv`: one sample a line, for a database to load. Every recording has
// the same columns, so the lines of many can follow each other.
#pragma once

#include "analysis/session/timeline.h"

namespace perfx {

struct SampleRowStyle {
    bool is_json = true;
    // 0 leaves the stacks out.
    size_t most_frames = SIZE_MAX;
};

// The first line of CSV.
std::string sample_rows_heading();
// Makes the printers for write_timeline(), which need symbols.
MakePrinter sample_row_printers(const Session& session, const SampleRowStyle& style);

}  // namespace perfx
