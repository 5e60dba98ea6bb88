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
    // The terminal's, or 0 if the text goes elsewhere. Names are shortened so that lines fit it.
    size_t terminal_width = 0;
};

// A terminal's character set is unknown, so this stands for what a shortened name leaves out.
inline constexpr std::string_view terminal_ellipsis = "...";
// A name gets at least this many characters. Fewer would leave little of a method's own name.
inline constexpr size_t least_name_width = 24;
// And this many where even the least would not let its line fit.
inline constexpr size_t scrolled_name_width = 32;

// Writes the table in the layout of `perf report --stdio`.
void write_text(const Table& table, const TextStyle& style, const Sink& sink);

}  // namespace perfx
