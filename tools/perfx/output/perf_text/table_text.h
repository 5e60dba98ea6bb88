// SPDX-License-Identifier: GPL-2.0
// Text in perf's own layouts, which people know and which scripts parse: the tables of `report`,
// the lines of `script` and `stat`, and a recording's header. This header has the tables.
#pragma once

#include "base/sink.h"
#include "table/table.h"

namespace perfx {

struct TextStyle {
    bool color = false;
    // Leaves out the captions and headings.
    bool quiet = false;
    // Goes between the columns. Empty means two spaces.
    std::string separator;
    // The first columns get these widths in place of their own.
    std::vector<size_t> widths;
    // How many threads format rows. The text does not depend on it.
    unsigned jobs = 1;
};

// Writes the table in the layout of `perf report --stdio`.
void write_text(const Table& table, const TextStyle& style, const Sink& sink);

}  // namespace perfx
