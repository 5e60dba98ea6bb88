// SPDX-License-Identifier: GPL-2.0
// `c2c report` for people: perf's three parts, in tables that fit a terminal.
#pragma once

#include "analysis/line_details.h"
#include "output/table.h"

namespace perfx {

struct ContentionStyle {
    bool only_summary = false;
    // Every row of code, and every member of a list.
    bool shows_all = false;
    bool full_symbols = false;
    bool with_source = true;
    // How often -N was given.
    unsigned node_detail = 0;
    bool color = false;
};

void write_contention_text(const ContentionReport& report, const std::vector<std::string>& notes,
                           const ContentionStyle& style, const Sink& sink);

}  // namespace perfx
